#include "import/lower/unique.h"

#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {

DistinctRows distinct_rows(Graph& graph, const Value& rows, bool sorted) {
  const Dim count = rows->dim(0);
  const Value numbers = iota({count}, 0);
  const auto placed = [&](const Value& places, const Value& values, Combine combine) {
    return put_along_axis(full(DType::I64, {count}, 0), places, values, 0, combine);
  };
  // Stable sorts from the last column to the first give the lexicographic order.
  const Value order = iterate(rows->dim(1), {numbers}, [&](const Value& pass, const Values& before) -> Values {
    const Value keys = take(take(rows, -1 - pass, 1), before[0], 0);
    return {take(before[0], argsort(keys, count, false), 0)};
  })[0];
  const Value previous = take(order, maximum(numbers - 1, 0), 0);
  const Value repeats = squeeze(reduce(equal(take(rows, order, 0), take(rows, previous, 0)), Combine::Min, {1}), 1);
  const Value starts = either(equal(numbers, 0), invert(repeats));
  // For each row, the first that equals it.
  const Value first =
      placed(order, take(order, cumulate(select(starts, numbers, 0), Combine::Max), 0), Combine::Replace);

  const Value chosen =
      sorted ? take(order, true_positions(graph, starts), 0) : true_positions(graph, equal(first, numbers));
  return {chosen, take(placed(chosen, iota(chosen->shape, 0), Combine::Replace), first, 0),
          take(placed(first, full(DType::I64, {count}, 1), Combine::Sum), chosen, 0)};
}

}  // namespace ingot::lower
