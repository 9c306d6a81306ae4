// If, Loop and Scan.
#include <utility>

#include "graph/build_loop.h"
#include "graph/validate.h"
#include "import/import.h"
#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/appends.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

constexpr int64_t kMaxUnrolledTrips = 1024;

Value truth() { return scalar(DType::Bool, 1); }

// The values, with the types of these items.
Items typed_like(const Items& like, const Values& values) {
  Items items = items_of(values);
  for (size_t i = 0; i < std::min(like.size(), items.size()); ++i) items[i].type = like[i].type;
  return items;
}

// Whether a body that runs as a loop may have sizes that depend on the data.
enum class Sizes : uint8_t { Outer, Own };

// Lowers a subgraph inside a run-time loop.
Items run_inside(const Call& c, const GraphDef& body, const Items& arguments, Sizes sizes = Sizes::Outer) {
  const Graph& graph = c.context().graph();
  const size_t definitions = graph.definitions.size();
  const size_t states = graph.states.size();
  Items results = c.context().run(body, arguments);
  if (sizes == Sizes::Outer && graph.definitions.size() > definitions) {
    fail("a size that depends on the data is not supported inside its body");
  }
  if (graph.states.size() > states) fail("random numbers are not supported inside its body");
  return results;
}

// A branch of If, lowered into a loop of one trip, so that nothing in it runs or fails unless it is taken.
class Branch {
 public:
  Branch(const Call& call, std::string_view name)
      : call_(call), graph_(call.context().graph()), body_(call.subgraph(name)) {}

  // The results are zeros where `condition` is false.
  Items lower(const Value& condition, Sizes sizes) {
    const size_t first_state = graph_.states.size();
    Values outputs;
    call_.context().sizes().lower_conditionally([&] {
      outputs =
          loop_with_extents(graph_, 1, {condition}, [&](const Value&, const Values&) { return lower_body(sizes); });
    });
    auto next_output = outputs.begin() + 1;
    const auto take_output = [&] { return squeeze(*next_output++, 0); };
    for (Item& result : results_) result = {take_output(), result.type};
    for (const auto& [index, axis] : padded_axes_) {
      Value& result = results_[index].value;
      result = slice(result, axis, 0, define_extent(graph_, take_output(), result->dim(axis).bound()));
    }
    for (State& state : std::span(graph_.states).subspan(first_state)) {
      state.next = select(condition, take_output(), state.current);
    }
    return results_;
  }

 private:
  // Returns the loop condition, the results, the true sizes of `padded_axes_`, and the next values of new states.
  Values lower_body(Sizes sizes) {
    const auto first_definition = std::ssize(graph_.definitions);
    const size_t first_state = graph_.states.size();
    results_ = call_.context().run(body_, {});
    const Values definitions(graph_.definitions.begin() + first_definition, graph_.definitions.end());
    if (sizes == Sizes::Outer && !definitions.empty()) fail("a size depends on the data inside a branch");
    Values outputs = values_of(results_);
    for (size_t index = 0; index < results_.size(); ++index) {
      for (int axis = 0; axis < outputs[index]->rank(); ++axis) {
        const Dim size = outputs[index]->dim(axis);
        if (!depends_on_definitions(size, definitions)) continue;
        outputs[index] = with_size(outputs[index], axis, size.bound());
        outputs.push_back(dim_value(size));
        padded_axes_.emplace_back(index, axis);
      }
    }
    for (const State& state : std::span(graph_.states).subspan(first_state)) outputs.push_back(state.next);
    outputs.insert(outputs.begin(), truth());
    return outputs;
  }

  const Call& call_;
  Graph& graph_;
  const GraphDef& body_;
  Items results_;
  // As (result index, axis): those whose size the branch defines. They leave the loop padded to their bounds.
  std::vector<std::pair<size_t, int>> padded_axes_;
};

// Where the two differ in size, the result gets an extent of its own.
Value either_of(Graph& graph, const Value& condition, Value first, Value second) {
  if (first->rank() != second->rank()) {
    fail("its branches give shapes {} and {}, so its condition must be known while compiling", describe(first->shape),
         describe(second->shape));
  }
  for (int axis = 0; axis < first->rank(); ++axis) {
    const Dim a = first->dim(axis);
    const Dim b = second->dim(axis);
    if (a == b) continue;
    const Dim size = define_extent(graph, select(condition, dim_value(a), dim_value(b)), max(a, b).bound());
    first = with_size(first, axis, size);
    second = with_size(second, axis, size);
  }
  return select(condition, first, second);
}

Items conditional(const Call& c) {
  const Value condition = reshape(c[0], {});
  if (const auto known = uniform_of(condition))
    return c.context().run(c.subgraph(*known != 0 ? "then_branch" : "else_branch"), {});
  // Where small inputs decide the condition, compiling for their values beats any size that only a run can tell.
  const bool is_decidable = !c.context().inputs_deciding(condition).empty();
  bool has_mismatch = false;
  // Gives nullopt for a branch that cannot run with these shapes, which then fails only the runs that take it.
  const auto branch = [&](const Value& taken, std::string_view name) -> std::optional<Items> {
    try {
      return Branch(c, name).lower(taken, is_decidable ? Sizes::Outer : Sizes::Own);
    } catch (const Error& error) {
      // The values of those inputs may show that the rejected branch is not taken.
      if (is_decidable) c.require_known(condition, "the condition");
      if (dynamic_cast<const SizeMismatch*>(&error) == nullptr || has_mismatch) throw;
      has_mismatch = true;
      c.context().sizes().assume_false(taken);
      return std::nullopt;
    }
  };
  const std::optional<Items> then_results = branch(condition, "then_branch");
  const std::optional<Items> else_results = branch(invert(condition), "else_branch");
  if (has_mismatch) return then_results ? *then_results : *else_results;
  Items results = *then_results;
  const Values firsts = values_of(results);
  const Values seconds = values_of(*else_results);
  if (firsts.size() != seconds.size()) fail("its branches give {} and {} outputs", firsts.size(), seconds.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (firsts[i]->shape != seconds.at(i)->shape && is_decidable) c.require_known(condition, "the condition");
    results[i] = {either_of(c.context().graph(), condition, firsts[i], seconds[i]), results[i].type};
  }
  return results;
}

class LoopLowering {
 public:
  explicit LoopLowering(const Call& c) : c_(c), body_(c.subgraph("body")) {
    for (size_t i = 2; i < c.items().size(); ++i) initial_.push_back(c.items()[i]);
    if (body_.outputs.size() <= initial_.size()) fail("its body gives too few outputs");
  }

  // Each trip lowered by itself, so that shapes may change and sequences may grow.
  Items unrolled() const {
    const int64_t trips = c_.has(0) ? c_.known_int(0) : kMaxElements;
    Items carried = initial_;
    std::vector<Items> stacked(stacked_count());
    Value going = first_condition();
    for (int64_t trip = 0; trip < trips; ++trip) {
      c_.require_known(going, "the condition");
      if (uniform_of(going) == 0) break;
      if (trip == kMaxUnrolledTrips)
        fail("it makes over {} trips, which is the limit for unrolling", kMaxUnrolledTrips);
      const Items results = c_.context().run(body_, arguments(dim_value(trip), carried));
      going = next_condition(results);
      std::copy_n(results.begin() + 1, carried.size(), carried.begin());
      for (size_t i = 0; i < stacked.size(); ++i) stacked[i].push_back(results[1 + carried.size() + i]);
    }
    for (const Items& layers : stacked) carried.push_back({stack(values_of(layers), 0), layers.at(0).type});
    return carried;
  }

  // With sizes of its own, it may also append to carried values. It then stacks what each trip appends to nothing.
  Items traced(Sizes sizes) const {
    std::map<size_t, int> appended;  // By carried value: the axis.
    for (size_t i = 0; sizes == Sizes::Own && i < initial_.size(); ++i) {
      const auto axis = initial_[i].value ? appending_axis(body_, i) : std::nullopt;
      if (axis) appended[i] = normalize_axis(*axis, initial_[i].value->rank());
    }
    // Where nothing is stacked, a trip count that only a run can tell joins the condition.
    const bool stacks = stacked_count() + appended.size() > 0;
    const bool counted = c_.has(0) && (stacks || dims_of(c_[0]));
    if (!counted && stacks) fail("it stacks results, so it needs a trip count to plan memory by");
    const Dim trips = counted ? min(max(c_.dim(0), 0), kMaxElements) : kMaxElements;
    const auto within = [&](const Value& going, const Value& made) {
      return c_.has(0) && !counted ? both(going, less(made, reshape(c_[0], {}))) : going;
    };

    Values start = values_of(initial_);
    for (const auto& [i, axis] : appended) start[i] = slice(start[i], axis, 0, 0);
    start.insert(start.begin(), {within(first_condition(), dim_value(0)), dim_value(0)});
    bool may_stop = uniform_of(start[0]) != 1;
    Items types;
    const Values finals =
        loop_with_extents(c_.context().graph(), trips, start, [&](const Value& trip, const Values& state) {
          const Values carried(state.begin() + 2, state.end());
          const Items results = run_inside(c_, body_, arguments(trip, typed_like(initial_, carried)), sizes);
          types.assign(results.begin() + 1, results.end());
          Values next = values_of(types);
          for (const auto& [i, axis] : appended)
            next.push_back(fitted(std::exchange(next[i], carried[i]), carried[i], axis));
          next.insert(next.begin(), {within(next_condition(results), trip + 1), trip + 1});
          may_stop = may_stop || uniform_of(next[0]) != 1;
          return next;
        });
    Items results = typed_like(types, {finals.begin() + 2, finals.end()});
    if (may_stop && stacks) {
      const Dim made = define_extent(c_.context().graph(), finals[1], trips.bound());
      for (size_t i = initial_.size(); i < results.size(); ++i) results[i].value = slice(results[i].value, 0, 0, made);
    }
    size_t next = types.size();
    for (const auto& [i, axis] : appended) {
      const Value rows = merge_axes(move_axis(results[next++].value, 0, axis), axis, axis + 2);
      results[i].value = concat({initial_[i].value, rows}, axis);
    }
    results.resize(types.size());
    return results;
  }

  // If the body cannot run with the initial shapes, the loop is valid only for runs that make no trip.
  std::optional<Items> lower_without_trips() const {
    const Value has_trips = c_.has(0) ? both(first_condition(), less(0, reshape(c_[0], {}))) : first_condition();
    if (stacked_count() > 0 || is_constant(has_trips)) return std::nullopt;
    try {
      c_.context().sizes().attempt([&] { c_.context().run(body_, arguments(dim_value(0), initial_)); });
    } catch (const SizeMismatch&) {
      c_.context().sizes().assume_false(has_trips);
      return initial_;
    }
    return std::nullopt;
  }

 private:
  size_t stacked_count() const { return body_.outputs.size() - 1 - initial_.size(); }

  // The rows, with the sizes that `whole` has beside the axis.
  Value fitted(Value rows, const Value& whole, int axis) const {
    for (int other = 0; other < whole->rank(); ++other) {
      if (other == axis || rows->dim(other) == whole->dim(other)) continue;
      c_.context().sizes().assume_equal(rows->dim(other), whole->dim(other));
      rows = with_size(rows, other, whole->dim(other));
    }
    return rows;
  }

  Value first_condition() const { return c_.has(1) ? reshape(c_[1], {}) : truth(); }

  // A loop with a trip count alone ignores its body's condition.
  Value next_condition(const Items& results) const {
    return c_.has(0) && !c_.has(1) ? truth() : reshape(values_of({results[0]})[0], {});
  }

  Items arguments(const Value& trip, Items carried) const {
    const auto as_declared = [&](size_t index, const Value& x) {
      return Item{body_.inputs.at(index).sizes == Ints{1} ? reshape(x, {1}) : x};
    };
    carried.insert(carried.begin(), {as_declared(0, trip), as_declared(1, truth())});
    return carried;
  }

  const Call& c_;
  const GraphDef& body_;
  Items initial_;
};

// Unrolling goes before sizes of the body's own, since it often makes them constants.
Items loop_node(const Call& c) {
  const LoopLowering lowering(c);
  Items results;
  std::string reason;
  const auto works = [&](const std::function<Items()>& way) {
    try {
      c.context().sizes().attempt([&] { results = way(); });
      return true;
    } catch (const NeedsValues&) {
      throw;
    } catch (const Error& error) {
      reason = error.what();
      return false;
    }
  };
  if (works([&] { return lowering.traced(Sizes::Outer); }) || works([&] { return lowering.unrolled(); }))
    return results;
  const std::string unrolled = reason;
  const auto trace_with_own_sizes = [&] {
    c.context().sizes().lower_conditionally([&] { results = lowering.traced(Sizes::Own); });
    return results;
  };
  if (works(trace_with_own_sizes)) return results;
  if (const std::optional<Items> initial = lowering.lower_without_trips()) return *initial;
  fail("{}; nor can it be unrolled: {}", reason, unrolled);
}

Items scan_once(const Call& c, const Items& inputs, std::string_view input_directions) {
  const int64_t scanned = c.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    fail("num_scan_inputs is {}, but it has {} inputs", scanned, inputs.size());
  const size_t states = inputs.size() - scanned;
  const auto setting = [&](std::string_view name, size_t index) { return c.has(name) ? c.ints(name).at(index) : 0; };
  for (const std::string_view name : {input_directions, std::string_view("scan_output_directions")}) {
    for (const int64_t direction : c.ints(name, {})) {
      if (direction != 0 && direction != 1) fail("{} must hold only 0 and 1, but has {}", name, direction);
    }
  }
  Values start = values_of(inputs);
  Values sequences;
  for (size_t i = 0; i < scanned; ++i) {
    const Value& x = start[states + i];
    const Value steps = move_axis(x, normalize_axis(setting("scan_input_axes", i), x->rank()), 0);
    sequences.push_back(setting(input_directions, i) != 0 ? flip(steps, 0) : steps);
  }
  start.resize(states);

  Items types;
  Values results = iterate(sequences[0]->dim(0), start, [&](const Value& step, Values arguments) {
    for (const Value& sequence : sequences) arguments.push_back(step_of(sequence, step));
    types = run_inside(c, c.subgraph("body"), typed_like(inputs, arguments));
    if (types.size() < states) fail("its body gives too few outputs");
    return values_of(types);
  });
  for (size_t i = 0; states + i < results.size(); ++i) {
    Value& y = results[states + i];
    if (setting("scan_output_directions", i) != 0) y = flip(y, 0);
    y = move_axis(y, 0, normalize_axis(setting("scan_output_axes", i), y->rank()));
  }
  return typed_like(types, results);
}

Items scan(const Call& c) {
  if (c.opset() >= 9) return scan_once(c, c.items(), "scan_input_directions");
  // In opset 8, everything has a batch axis in front.
  if (c.has(0)) fail("sequence_lens is not supported");
  const Dim batch = c[1]->dim(0);
  const Items inputs(c.items().begin() + 1, c.items().end());
  Items types;
  const Values results = iterate(batch, {}, [&](const Value& entry, const Values&) {
    Values arguments = values_of(inputs);
    for (Value& x : arguments) x = step_of(x, entry);
    types = scan_once(c, typed_like(inputs, arguments), "directions");
    return values_of(types);
  });
  return typed_like(types, results);
}

}  // namespace

Operators control_operators() {
  return {
      {"If", conditional, "Branches give equal ranks, unless the condition is known while compiling"},
      {"Loop", loop_node,
       "Stacked results need a trip count. A loop that changes shapes, other than by appending, is unrolled, up to "
       "1,024 trips"},
      {"Scan", scan, "No sequence_lens (opset 8)"},
  };
}

}  // namespace ingot::onnx
