#include "import/lower/iterate.h"

#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

Values unrolled(int64_t trips, Values carried, const LoopBody& body) {
  const size_t count = carried.size();
  std::vector<Values> stacked;
  for (int64_t trip = 0; trip < trips; ++trip) {
    carried = body(dim_value(trip), carried);
    stacked.resize(carried.size() - count);
    for (size_t i = 0; i < stacked.size(); ++i) stacked[i].push_back(carried[count + i]);
    carried.resize(count);
  }
  for (const Values& layers : stacked) carried.push_back(stack(layers, 0));
  return carried;
}

Values after_true(Values values) {
  values.insert(values.begin(), scalar(DType::Bool, 1));
  return values;
}

}  // namespace

Values iterate(const Dim& trips, const Values& carried, const LoopBody& body) {
  if (trips == 1 || trips == 2) return unrolled(trips.value(), carried, body);
  const Values results = loop(trips, after_true(carried), [&](const Value& iteration, const Values& state) {
    return after_true(body(iteration, {state.begin() + 1, state.end()}));
  });
  return {results.begin() + 1, results.end()};
}

Value step_of(const Value& x, const Value& iteration, int axis) {
  return take(x->dim(axis) == 0 ? pad(x, axis, 0, 1, scalar(x->dtype, 0)) : x, iteration, axis);
}

}  // namespace ingot::lower
