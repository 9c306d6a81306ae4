#include "codegen/schedule/fuse.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "codegen/select/kernel.h"

namespace ingot {
namespace {

// Keeps the depth of recursion, and clang's time, in bounds.
constexpr size_t kMaxMembers = 256;

bool is_pointwise(const Node& node) { return node.is_elementwise() || node.as<op::Gather>(); }

// Widens what it reads, so it is better done again by each consumer than stored.
bool is_cheap(const Node& node) {
  return node.is(Fn::Dequantize) || node.is(Fn::Bitcast) ||
         (node.is(Fn::Cast) && size_of(node.dtype) > size_of(node.inputs[0]->dtype));
}

bool feeds_only_registers(const Value& x, const Value& consumer) {
  for (size_t index = 0; index < consumer->inputs.size(); ++index) {
    if (consumer->inputs[index] == x && !reads_in_registers(*consumer, index)) return false;
  }
  return true;
}

std::vector<int> differing_axes(const Shape& a, const Shape& b) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(a); ++axis) {
    if (a[axis] != b[axis]) axes.push_back(axis);
  }
  return axes;
}

class Fuser {
 public:
  Fuser(const Values& nodes, const Uses& uses) : uses_(uses) {
    for (const Value& node : nodes) note_reduced_shape(node);
    // Backwards, so that an addition of two products goes to the later one.
    for (const Value& node : nodes | std::views::reverse) {
      if (node->as<op::Call>()) claim_epilogue(node);
    }
    for (const Value& node : nodes | std::views::reverse) assign(node);
    for (auto& [root, group] : groups_) std::ranges::reverse(group.members);
  }

  std::unordered_map<const Node*, Group> groups() && { return std::move(groups_); }

 private:
  // Remembers the shape that was reduced to make a value, through element-wise steps.
  void note_reduced_shape(const Value& node) {
    if (node->as<op::Reduce>()) reduced_from_[node.get()] = &node->inputs[0]->shape;
    if (!node->is_elementwise()) return;
    for (const Value& operand : node->inputs) {
      if (const auto found = reduced_from_.find(operand.get()); found != reduced_from_.end()) {
        reduced_from_[node.get()] = found->second;
      }
    }
  }

  // Spreads a reduction's result back over what was reduced, as a softmax or a normalisation does.
  bool spreads_reduction(const Node& node) const {
    if (!node.as<op::Broadcast>()) return false;
    const auto found = reduced_from_.find(node.inputs[0].get());
    return found != reduced_from_.end() && *found->second == node.shape;
  }

  // Follows element-wise consumers to the last value that all of them flow into.
  void claim_epilogue(const Value& call) {
    std::map<uint64_t, Value> frontier{{call->serial, call}};
    Values visited;
    size_t kept = 1;
    while (!frontier.empty() && visited.size() < kMaxMembers) {
      const Value node = frontier.extract(frontier.begin()).mapped();
      visited.push_back(node);
      const auto is_read = [&](const Value& consumer) { return feeds_only_registers(node, consumer); };
      const bool is_stored = uses_.is_root(node) || !std::ranges::all_of(uses_.consumers(node), is_read);
      if (frontier.empty() && (is_stored || !is_cheap(*node))) kept = visited.size();
      const auto can_follow = [&](const Value& consumer) {
        return is_pointwise(*consumer) && !epilogue_of_.contains(consumer.get()) &&
               std::ranges::none_of(consumer->inputs, [&](const Value& x) { return spreads_reduction(*x); });
      };
      if (is_stored || !call->as<op::Call>()->kernel->has_epilogue()) break;
      if (!std::ranges::all_of(uses_.consumers(node), can_follow)) break;
      for (const Value& consumer : uses_.consumers(node)) frontier.emplace(consumer->serial, consumer);
    }
    const Value& last = visited[kept - 1];
    for (size_t i = 0; i < kept; ++i) epilogue_of_[visited[i].get()] = last.get();
    groups_[last.get()] = {{}, call, call->shape, {}};
  }

  // The groups that could compute x for its consumers; none if some consumer needs it in memory.
  std::set<const Node*> readers_of(const Value& x) const {
    std::set<const Node*> readers;
    if (uses_.is_root(x)) return {};
    for (const Value& consumer : uses_.consumers(x)) {
      const auto found = homes_.find(consumer.get());
      if (found == homes_.end() || !feeds_only_registers(x, consumer)) return {};
      readers.insert(found->second.begin(), found->second.end());
    }
    return readers;
  }

  // Makes `group` reduce `space` to `result`, unless it is bound to other loops.
  static bool admit_reduction(Group& group, const Shape& space, const Shape& result) {
    const std::vector<int> axes = differing_axes(space, result);
    if (group.call || group.members[0]->as<op::Scatter>()) return false;
    if (!group.reduced.empty()) return group.space == space && group.reduced == axes;
    if (group.space != space && group.space != result) return false;
    group.space = space;
    group.reduced = axes;
    return true;
  }

  bool joins(const Value& node, const std::set<const Node*>& readers) {
    const auto has_room = [&](const Node* root) { return groups_.at(root).members.size() < kMaxMembers; };
    if (readers.empty() || !std::ranges::all_of(readers, has_room)) return false;
    if (is_cheap(*node)) return true;
    if (readers.size() > 1) return false;
    Group& group = groups_.at(*readers.begin());
    if (node->as<op::Reduce>()) return admit_reduction(group, node->inputs[0]->shape, node->shape);
    if (spreads_reduction(*node)) return admit_reduction(group, node->shape, node->inputs[0]->shape);
    return is_pointwise(*node);
  }

  void assign(const Value& node) {
    std::set<const Node*> homes;
    if (const auto claimed = epilogue_of_.find(node.get()); claimed != epilogue_of_.end()) {
      homes = {claimed->second};
    } else if (homes = readers_of(node); !joins(node, homes)) {
      const bool reduces = node->as<op::Reduce>();
      if (!is_pointwise(*node) && !reduces && !node->as<op::Scatter>()) return;
      homes = {node.get()};
      const Shape& space = node->as<op::Scatter>() ? node->inputs[1]->shape
                           : reduces               ? node->inputs[0]->shape
                                                   : node->shape;
      groups_[node.get()] = {{}, nullptr, space, reduces ? differing_axes(space, node->shape) : std::vector<int>{}};
    }
    for (const Node* root : homes) groups_.at(root).members.push_back(node);
    homes_[node.get()] = std::move(homes);
  }

  const Uses& uses_;
  std::unordered_map<const Node*, const Shape*> reduced_from_;
  std::unordered_map<const Node*, const Node*> epilogue_of_;
  std::unordered_map<const Node*, std::set<const Node*>> homes_;
  std::unordered_map<const Node*, Group> groups_;
};

}  // namespace

bool reads_in_registers(const Node& consumer, size_t index) {
  if (consumer.as<op::Gather>() || consumer.as<op::Scatter>()) return index > 0;
  return consumer.is_elementwise() || consumer.as<op::Reduce>() || consumer.as<op::Broadcast>();
}

std::unordered_map<const Node*, Group> fuse(const Values& nodes, const Uses& uses) {
  return Fuser(nodes, uses).groups();
}

}  // namespace ingot
