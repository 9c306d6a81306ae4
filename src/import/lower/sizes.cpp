#include "import/lower/sizes.h"

#include <algorithm>
#include <numeric>

#include "graph/evaluate.h"
#include "graph/validate.h"
#include "import/import.h"
#include "import/lower/interval.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

// Larger tensors are data, and not lists of sizes.
constexpr int64_t kShortList = 64;
constexpr int kMaxConflictsInNode = 16;
// How many functions deep a list is taken apart. Each can triple the work.
constexpr int kMaxListDepth = 8;

bool is_list(const Value& x) { return is_static(x->shape) && count_of(x->shape).value() <= kShortList; }

struct Element {
  Value source;
  int64_t index;  // Row-major.
};

// Whether a node only moves the elements of lists, to places that are known while compiling.
bool moves_lists(const Node& node) {
  if (!std::ranges::all_of(node.inputs, is_list)) return false;
  if (const auto* slice = node.as<op::Slice>()) return is_static(slice->start);
  if (node.as<op::Gather>()) return std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
  return node.is_view() || node.as<op::Concat>();
}

// Where an element was made. Numbered stand-ins go through the evaluator to show how each node moves it.
Element traced(Element element) {
  while (moves_lists(*element.source)) {
    const Node& node = *element.source;
    std::vector<Tensor> operands;
    for (const Value& operand : node.inputs) {
      Ints numbers(count_of(operand->shape).value());
      std::iota(numbers.begin(), numbers.end(), std::ssize(operands) * kShortList);
      const bool holds_indices = node.as<op::Gather>() && !operands.empty();
      operands.push_back(holds_indices ? constant_of(operand).value()
                                       : Tensor::of(DType::I64, static_sizes(operand->shape), numbers));
    }
    const int64_t number = evaluate_node(node, operands).to_vector<int64_t>().at(element.index);
    element = {node.inputs.at(number / kShortList), number % kShortList};
  }
  return element;
}

// One element as a scalar that is computed apart from the others, so that it folds where it can.
Value scalar_at(const Element& place, int depth = 0) {
  const auto [source, index] = traced(place);
  if (!source->as<op::Map>() || depth == kMaxListDepth) return pick(flatten(source), 0, index);
  Values operands;
  for (const Value& operand : source->inputs) operands.push_back(scalar_at({operand, index}, depth + 1));
  return make(source->op, operands, source->dtype, {});
}

// The dimension that an integer scalar equals, even if it has been through a float.
std::optional<Dim> as_dimension(Value x) {
  constexpr int64_t kExactInFloat32 = 1 << 24;
  while (x->is(Fn::Cast) && x->dtype != DType::Bool && size_of(x->dtype) >= 4 && !dims_of(x)) x = x->inputs[0];
  const auto dims = dims_of(x);
  if (!dims || (!x->known && dims->front().bound() > kExactInFloat32)) return std::nullopt;
  return dims->front();
}

// The elements of the operands that have an axis of this size, which changing it would copy.
int64_t cost_of_changing(const Dim& size, const Values& operands) {
  int64_t cost = 0;
  for (const Value& x : operands) {
    if (x && !size.is_static() && std::ranges::count(x->shape, size) > 0) cost += 1 + count_of(bounds_of(x->shape));
  }
  return cost == 0 ? INT64_MAX : cost;
}

}  // namespace

Value element_at(const Value& list, int64_t index) {
  const bool is_traceable = is_list(list) && index < count_of(list->shape).value();
  return is_traceable ? scalar_at({list, index}) : pick(flatten(list), 0, index);
}

Shape RunTimeSizes::of(const Value& integers) {
  if (const auto dims = dims_of(integers)) return *dims;
  if (!is_list(integers))
    fail("a list of sizes has the shape {}; the limit is {} numbers", describe(integers->shape), kShortList);
  Shape sizes;
  for (int64_t index = 0; index < count_of(integers->shape).value(); ++index) sizes.push_back(size_at(integers, index));
  return sizes;
}

Dim RunTimeSizes::size_at(const Value& integers, int64_t index) {
  const Element element = traced({integers, index});
  for (const Computed& earlier : computed_) {
    // A definition may have been taken back, or have gone into a loop's body.
    if (earlier.source == element.source && earlier.index == element.index &&
        std::ranges::count(graph_.definitions, earlier.definition) > 0) {
      return earlier.size;
    }
  }
  const Value count = cast(scalar_at(element), DType::I64);
  if (const auto dim = as_dimension(count)) return *dim;

  auto [low, high] = interval_of(count);
  if (low < -kMaxElements) {
    assume_zero(maximum(negate(count), 0));
    low = 0;
  }
  if (high > kMaxElements) {
    if (!max_size_ && !unbounded_layer_) unbounded_layer_ = count->origin ? *count->origin : "";
    high = static_cast<double>(max_size_.value_or(kFirstMaxSize));
  }
  high = std::max<double>(high, -kMaxElements);
  const auto least = static_cast<int64_t>(std::min(low, high));
  const Dim size = define_extent(graph_, count - dim_value(least), static_cast<int64_t>(high) - least) + least;
  if (!graph_.definitions.empty())
    computed_.push_back({element.source, element.index, graph_.definitions.back(), size});
  return size;
}

void RunTimeSizes::require_bounds() const {
  if (!unbounded_layer_) return;
  throw NeedsMaxSize(fmt::format(
      "layer '{}' computes a size that nothing in the model bounds; give the largest to plan for, as in --max-size {}",
      *unbounded_layer_, kFirstMaxSize));
}

void RunTimeSizes::assume_zero(const Value& magnitude) {
  const OriginScope origin((magnitude->origin ? *magnitude->origin : "") + std::string(kSizeCheckMark));
  define_extent(graph_, cast(cast(magnitude, DType::Bool), DType::I64), 0);
}

void RunTimeSizes::assume_equal(const Dim& a, const Dim& b) {
  assume_zero(dim_value(a - b));
  if (a.slot() >= 0 && b.slot() >= 0) equal_slots_.emplace_back(a.slot(), b.slot());
}

void RunTimeSizes::assume_different(const Dim& a, const Dim& b) {
  if (may_be_equal(a, b)) assume_zero(equal(dim_value(a), dim_value(b)));
}

void RunTimeSizes::lower_conditionally(const std::function<void()>& lower) {
  const size_t equality_count = equal_slots_.size();
  attempt(lower);
  equal_slots_.resize(equality_count);
}

Value RunTimeSizes::reshaped(const Value& x, Shape shape) {
  const Dim count = count_of(x->shape);
  if (const auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
    *open = 1;
    if (count_of(shape) == 0) fail("a shape with a 0 cannot also have a -1");
    *open = count / count_of(shape);
  }
  const Dim wanted = count_of(shape);
  if (wanted == count || !may_be_equal(wanted, count)) return reshape(x, shape);
  assume_equal(wanted, count);
  return reshape(with_size(flatten(x), 0, wanted), shape);
}

bool RunTimeSizes::settle(const SizeConflict& conflict, Values& operands) {
  const int64_t cost_of_a = cost_of_changing(conflict.a, operands);
  const int64_t cost_of_b = cost_of_changing(conflict.b, operands);
  if (std::min(cost_of_a, cost_of_b) == INT64_MAX) return false;
  const Dim& dropped = cost_of_a < cost_of_b ? conflict.a : conflict.b;
  const Dim& kept = cost_of_a < cost_of_b ? conflict.b : conflict.a;
  assume_equal(kept, dropped);
  for (Value& x : operands) {
    for (int axis = 0; x && axis < x->rank(); ++axis) {
      // Should the sizes differ after all, the run still stays inside its memory.
      if (x->dim(axis) == dropped) x = with_size(x, axis, kept);
    }
  }
  return true;
}

void RunTimeSizes::attempt(const std::function<void()>& lower) {
  const size_t definitions = graph_.definitions.size();
  const size_t states = graph_.states.size();
  const size_t equalities = equal_slots_.size();
  const bool was_bounded = !unbounded_layer_;
  try {
    lower();
  } catch (const Error&) {
    graph_.definitions.resize(definitions);
    graph_.states.resize(states);
    equal_slots_.resize(equalities);
    if (was_bounded) unbounded_layer_.reset();
    throw;
  }
}

void RunTimeSizes::reconcile(Values& operands, const std::function<void()>& lower) {
  for (int conflicts = 0;; ++conflicts) {
    try {
      return attempt(lower);
    } catch (const SizeConflict& conflict) {
      if (conflicts == kMaxConflictsInNode || !settle(conflict, operands)) throw;
    }
  }
}

std::vector<std::string> deciding_inputs(const Graph& graph, const Values& values) {
  std::vector<std::string> names;
  for (const Value& node : nodes_of(values)) {
    if (!is_static(node->shape) || node->as<op::Dims>() || node->as<op::MatMul>() || node->as<op::Conv>()) return {};
    if (!node->as<op::Input>()) continue;
    const auto port = std::ranges::find(graph.inputs, node, &Port::value);
    if (port == graph.inputs.end() || !is_list(node)) return {};
    names.push_back(port->name);
  }
  return names;
}

}  // namespace ingot::lower
