#include "codegen/schedule/schedule.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "codegen/select/kernel.h"
#include "graph/build.h"

namespace ingot {
namespace {

using Home = MemoryBlock::Home;

Access new_buffer(Schedule& schedule, Home home, DType dtype, const Shape& shape, int64_t offset = 0) {
  schedule.buffers.push_back({home, count_of(bounds_of(shape)) * size_of(dtype), offset});
  return {static_cast<int>(schedule.buffers.size()) - 1, 0, dense_strides(shape)};
}

// Each operand of a concatenation, and where it lies in the whole.
std::vector<std::pair<Value, Access>> parts_of(const Node& concat, const Access& whole) {
  const int axis = concat.as<op::Concat>()->axis;
  std::vector<std::pair<Value, Access>> parts;
  Dim start = 0;
  for (const Value& part : concat.inputs) {
    Access& access = parts.emplace_back(part, whole).second;
    access.offset = whole.offset + start * whole.strides[axis];
    if (part->dim(axis) == 1) access.strides[axis] = 0;
    start = start + part->dim(axis);
  }
  return parts;
}

// A value that must end up at a given place.
struct Delivery {
  Value value;
  Access target;
  bool overwrites_input = false;  // A state or a carried value, which is written last.
};

// Schedules one graph: the network or a loop's body.
class Scheduler {
 public:
  Scheduler(Schedule& schedule, const Graph& graph)
      : schedule_(schedule), nodes_(nodes_of(graph.roots())), uses_(graph), groups_(fuse(nodes_, uses_)) {}

  void bind(const Value& input, const Access& access) { accesses_[input.get()] = access; }

  void run(const std::vector<Delivery>& deliveries) {
    find_copies();
    for (const Delivery& delivery : deliveries) {
      if (!delivery.overwrites_input) offer(delivery.value, delivery.target);
    }
    for (const Value& node : nodes_ | std::views::reverse) place(node);
    for (const Value& node : nodes_) add_steps(node);
    deliver(deliveries);
  }

 private:
  bool is_stored(const Value& x) const {
    return groups_.contains(x.get()) || x->as<op::Concat>() || copied_.contains(x.get());
  }

  // The access of a node that has no step of its own, given its operands' in `known`.
  static std::optional<Access> derived(const Node& node, const std::unordered_map<const Node*, Access>& known) {
    if (node.is_view()) return through_view(node, known.at(node.inputs[0].get()));
    Access access{Access::kComputed, 0, Shape(node.rank(), 0)};
    if (const auto* iota = node.as<op::Iota>()) {
      access.strides[iota->axis] = 1;
    } else if (const auto* dims = node.as<op::Dims>(); dims && dims->elements.size() == 1) {
      access.offset = dims->elements[0];
    } else if (const auto* definition = node.as<op::DefineExtent>()) {
      access.offset = definition->extent;
    } else {
      return std::nullopt;
    }
    return access;
  }

  // Whether each consumer can read x as it lies.
  bool suits_consumers(const Value& x, const Access& access) const {
    for (const Value& consumer : uses_.consumers(x)) {
      for (size_t index = 0; index < consumer->inputs.size(); ++index) {
        if (consumer->inputs[index] != x) continue;
        const auto* call = consumer->as<op::Call>();
        if (access.buffer == Access::kComputed && (call || (consumer->as<op::Gather>() && index == 0))) return false;
        if (call && !(call->kernel->takes_strides(index) ? has_adjacent_columns(access, x->shape)
                                                         : is_dense(access, x->shape))) {
          return false;
        }
      }
    }
    return true;
  }

  // Whether x is a large transpose that would be read element by element, beside an operand that lies the other way.
  bool is_worth_turning(const Value& x, const Access& access) const {
    constexpr int64_t kLeastElements = 1 << 15;
    constexpr int64_t kLeastColumns = 8;
    if (!x->as<op::Transpose>() || has_adjacent_columns(access, x->shape) || x->dim(-1).bound() < kLeastColumns ||
        count_of(bounds_of(x->shape)) < kLeastElements) {
      return false;
    }
    const auto lies_plainly = [](const Value& other) { return !other->known && !other->is_view(); };
    return std::ranges::any_of(uses_.consumers(x), [&](const Value& consumer) {
      return consumer->is_elementwise() && std::ranges::any_of(consumer->inputs, lies_plainly);
    });
  }

  // Marks the views that need a buffer, supposing that every stored value is dense.
  void find_copies() {
    std::unordered_map<const Node*, Access> supposed = accesses_;
    for (const Value& node : nodes_) {
      const bool given = supposed.contains(node.get());
      auto access = given ? supposed.at(node.get()) : derived(*node, supposed);
      if (access ? !suits_consumers(node, *access) || is_worth_turning(node, *access) : node->is_view()) {
        copied_.insert(node.get());
        access.reset();
      }
      supposed[node.get()] = access.value_or(Access{0, 0, dense_strides(node->shape)});
    }
  }

  // Whether x, and the views of it that have no buffer, would still work if x lay at `access`.
  bool could_lie_at(const Value& x, const Access& access) const {
    return suits_consumers(x, access) && std::ranges::all_of(uses_.consumers(x), [&](const Value& consumer) {
             if (consumer->as<op::Loop>()) return is_dense(access, x->shape);
             if (!consumer->is_view() || copied_.contains(consumer.get())) return true;
             const auto viewed = through_view(*consumer, access);
             return viewed && could_lie_at(consumer, *viewed);
           });
  }

  // Asks x's producer to write it at `target`, which saves a copy.
  void offer(const Value& x, const Access& target) {
    if (!is_stored(x)) {
      if (const auto before = before_view(*x, target)) offer(x->inputs[0], *before);
      return;
    }
    if (accesses_.contains(x.get()) || !could_lie_at(x, target)) return;
    if (const auto group = groups_.find(x.get()); group != groups_.end()) {
      // A plain loop nest can run in any order; the others store whole vectors of columns.
      const Value& call = group->second.call;
      if ((call || !group->second.reduced.empty()) && !has_adjacent_columns(target, x->shape)) return;
      if (call && !call->as<op::Call>()->kernel->has_epilogue() && !is_dense(target, x->shape)) return;
    }
    accesses_[x.get()] = target;
  }

  void place(const Value& node) {
    if (!is_stored(node) || node->as<op::Input>()) return;
    if (!accesses_.contains(node.get()))
      accesses_[node.get()] = new_buffer(schedule_, Home::Arena, node->dtype, node->shape);
    const Access target = accesses_.at(node.get());
    if (node->as<op::Concat>()) {
      for (const auto& [part, access] : parts_of(*node, target)) offer(part, access);
    } else if (node->as<op::Scatter>()) {
      const Value& data = node->inputs[0];
      if (is_stored(data) && uses_.only_consumer(data) && std::ranges::count(node->inputs, data) == 1)
        offer(data, target);
    } else if (const auto before = before_view(*node, target)) {
      offer(node->inputs[0], *before);
    }
  }

  void copy(const Value& value, const Access& source, const Access& target) {
    if (source == target) return;
    schedule_.steps.push_back(
        {.root = value, .group = {.space = value->shape}, .target = target, .operands = {{value->serial, source}}});
  }

  void add_steps(const Value& node) {
    const auto at = [&](const Value& x) { return accesses_.at(x.get()); };
    if (node->as<op::DefineExtent>()) {
      schedule_.steps.push_back({.kind = Step::Kind::DefineExtent,
                                 .root = node->inputs[0],
                                 .operands = {{node->inputs[0]->serial, at(node->inputs[0])}},
                                 .extent = node->as<op::DefineExtent>()->extent});
    }
    if (const auto group = groups_.find(node.get()); group != groups_.end()) {
      if (node->as<op::Scatter>()) copy(node->inputs[0], at(node->inputs[0]), at(node));
      add_group(node, group->second);
    } else if (node->as<op::Concat>()) {
      for (const auto& [part, access] : parts_of(*node, at(node))) copy(part, at(part), access);
    } else if (copied_.contains(node.get())) {
      add_copy(node);
    } else if (const auto* constant = node->as<op::Constant>()) {
      accesses_[node.get()] = new_buffer(schedule_, Home::Weights, node->dtype, node->shape);
      schedule_.buffers.back().data = constant->data;
    } else if (const auto* dims = node->as<op::Dims>(); dims && dims->elements.size() > 1) {
      const Access whole = accesses_[node.get()] = new_buffer(schedule_, Home::Arena, node->dtype, node->shape);
      for (int64_t i = 0; i < std::ssize(dims->elements); ++i) {
        copy(dim_value(dims->elements[i]), {Access::kComputed, dims->elements[i], {}}, {whole.buffer, i, {}});
      }
    } else if (node->as<op::Loop>()) {
      add_loop(node);
    } else if (const auto* result = node->as<op::Result>()) {
      accesses_[node.get()] = loop_results_.at(node->inputs[0].get()).at(result->index);
    } else if (!node->is_view() || accesses_.contains(node->inputs[0].get())) {
      // What is left without an access is computed in registers.
      if (const auto access = derived(*node, accesses_)) accesses_[node.get()] = *access;
    }
  }

  void add_copy(const Value& node) {
    Access& target = accesses_.at(node.get());
    if (node->as<op::Input>()) {
      const Access given = std::exchange(target, new_buffer(schedule_, Home::Arena, node->dtype, node->shape));
      copy(node, given, target);
    } else if (const auto source = derived(*node, accesses_)) {
      copy(node, *source, target);
    } else {
      // A reshape that strides cannot express runs over its operand's shape.
      const Value& operand = node->inputs[0];
      const auto direct = before_view(*node, target);
      const Access flat = direct ? *direct : new_buffer(schedule_, Home::Arena, node->dtype, operand->shape);
      copy(operand, accesses_.at(operand.get()), flat);
      if (!direct) copy(node, {flat.buffer, 0, dense_strides(node->shape)}, target);
    }
  }

  void add_group(const Value& root, const Group& group) {
    Step step{.root = root, .group = group, .target = accesses_.at(root.get())};
    for (const Value& member : group.members) {
      for (size_t index = member->as<op::Scatter>() ? 1 : 0; index < member->inputs.size(); ++index) {
        const Value& operand = member->inputs[index];
        if (std::ranges::find(group.members, operand) == group.members.end()) {
          step.operands.emplace(operand->serial, accesses_.at(operand.get()));
        }
      }
    }
    schedule_.steps.push_back(std::move(step));
  }

  void add_loop(const Value& node) {
    const op::Loop& loop = *node->as<op::Loop>();
    const Graph& body = *loop.body;
    const Dim iteration = Dim::extent(schedule_.extent_count++, 0, std::max<int64_t>(loop.trips.bound() - 1, 0));
    Scheduler inner(schedule_, body);
    inner.bind(body.inputs[0].value, {Access::kComputed, iteration, {}});
    std::vector<Access>& results = loop_results_[node.get()];
    std::vector<Delivery> deliveries;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Value& outer = node->inputs[i];
      Access access = accesses_.at(outer.get());
      if (i < loop.carried) {
        results.push_back(new_buffer(schedule_, Home::Arena, outer->dtype, outer->shape));
        copy(outer, std::exchange(access, results.back()), results.back());
        deliveries.push_back({body.outputs[i].value, access, true});
      }
      inner.bind(body.inputs[i + 1].value, access);
    }
    for (const Port& output : body.outputs | std::views::drop(loop.carried)) {
      const Value& x = output.value;
      Shape shape = x->shape;
      shape.insert(shape.begin(), loop.trips);
      results.push_back(new_buffer(schedule_, Home::Arena, x->dtype, shape));
      const Value zeros = full(x->dtype, shape, 0);
      copy(zeros, {Access::kComputed, 0, Shape(shape.size(), 0)}, results.back());
      deliveries.push_back({x, {results.back().buffer, iteration * count_of(x->shape), dense_strides(x->shape)}});
    }
    const Value& condition = body.inputs[1].value;
    schedule_.steps.push_back({.kind = Step::Kind::BeginLoop,
                               .root = condition,
                               .operands = {{condition->serial, results[0]}},
                               .extent = iteration,
                               .trips = loop.trips});
    inner.run(deliveries);
    schedule_.steps.push_back({.kind = Step::Kind::EndLoop});
  }

  void deliver(const std::vector<Delivery>& deliveries) {
    const auto is_overwritten = [&](int buffer) {
      return std::ranges::any_of(
          deliveries, [&](const Delivery& other) { return other.overwrites_input && other.target.buffer == buffer; });
    };
    std::vector<Access> sources;
    for (const auto& [value, target, is_last] : deliveries) {
      sources.push_back(accesses_.at(value.get()));
      if (!is_last) {
        copy(value, sources.back(), target);
      } else if (sources.back() != target && is_overwritten(sources.back().buffer)) {
        const Access saved = new_buffer(schedule_, Home::Arena, value->dtype, value->shape);
        copy(value, std::exchange(sources.back(), saved), saved);
      }
    }
    for (size_t i = 0; i < deliveries.size(); ++i) {
      if (deliveries[i].overwrites_input) copy(deliveries[i].value, sources[i], deliveries[i].target);
    }
  }

  Schedule& schedule_;
  const Values nodes_;
  const Uses uses_;
  const std::unordered_map<const Node*, Group> groups_;
  std::unordered_set<const Node*> copied_;
  std::unordered_map<const Node*, Access> accesses_;
  std::unordered_map<const Node*, std::vector<Access>> loop_results_;
};

}  // namespace

std::vector<int> Step::buffers() const {
  std::vector<int> all;
  for (const auto& [serial, access] : operands) all.push_back(access.buffer);
  all.insert(all.end(), {totals, target.buffer});
  std::erase(all, Access::kComputed);
  return all;
}

Schedule make_schedule(const Graph& graph) {
  Schedule schedule{.extent_count = graph.extent_count};
  Scheduler scheduler(schedule, graph);
  std::vector<Delivery> deliveries;
  int64_t tensors = 0;
  const auto tensor = [&](const Value& x) { return new_buffer(schedule, Home::Tensor, x->dtype, x->shape, tensors++); };
  for (const Port& input : graph.inputs) scheduler.bind(input.value, tensor(input.value));
  for (const Port& output : graph.outputs) deliveries.push_back({output.value, tensor(output.value)});
  for (const auto& [current, next] : graph.states) {
    deliveries.push_back({next, new_buffer(schedule, Home::State, current->dtype, current->shape), true});
    scheduler.bind(current, deliveries.back().target);
  }
  scheduler.run(deliveries);
  return schedule;
}

}  // namespace ingot
