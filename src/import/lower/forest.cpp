#include "import/lower/forest.h"

#include <algorithm>
#include <cmath>

#include "graph/error.h"
#include "import/lower/iterate.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

void check_index(int64_t index, int64_t count, std::string_view role) {
  if (index < 0 || index >= count) fail("{} index {} is out of range [0, {})", role, index, count);
}

void check_indices(const Forest& forest, int64_t feature_count) {
  if (forest.roots.empty()) fail("the ensemble has no trees");
  for (const int64_t root : forest.roots) check_index(root, std::ssize(forest.nodes), "root");
  for (const TreeNode& node : forest.nodes) {
    for (const LeafWeight& weight : node.weights) check_index(weight.target, forest.target_count, "target");
    if (node.is_leaf) continue;
    check_index(node.feature, feature_count, "feature");
    for (const int64_t child : {node.true_child, node.false_child})
      check_index(child, std::ssize(forest.nodes), "node");
  }
}

// The number of branches on the longest path, by a topological sort.
int64_t compute_max_depth(const std::vector<TreeNode>& nodes) {
  Ints parent_counts(nodes.size());
  for (const TreeNode& node : nodes) {
    if (node.is_leaf) continue;
    for (const int64_t child : {node.true_child, node.false_child}) ++parent_counts[child];
  }
  Ints order;
  for (int64_t index = 0; index < std::ssize(nodes); ++index) {
    if (parent_counts[index] == 0) order.push_back(index);
  }
  Ints depths(nodes.size());
  for (size_t next = 0; next < order.size(); ++next) {
    const TreeNode& node = nodes[order[next]];
    if (node.is_leaf) continue;
    for (const int64_t child : {node.true_child, node.false_child}) {
      depths[child] = std::max(depths[child], depths[order[next]] + 1);
      if (--parent_counts[child] == 0) order.push_back(child);
    }
  }
  if (order.size() < nodes.size()) fail("the nodes of a tree form a cycle");
  return std::ranges::max(depths);
}

template <class Item, class Projection>
Value build_table(DType dtype, const std::vector<Item>& items, Projection projection) {
  std::vector<double> values;
  values.reserve(items.size());
  for (const Item& item : items) values.push_back(static_cast<double>(std::invoke(projection, item)));
  return constant(Tensor::of(dtype, {std::ssize(values)}, values));
}

// I32 [samples, trees]. A leaf is its own child, so a tree that is shallower than others stays at its leaf.
Value find_leaves(const Forest& forest, const Value& features) {
  const std::vector<TreeNode>& nodes = forest.nodes;
  Ints children;
  for (int64_t index = 0; index < std::ssize(nodes); ++index) {
    const TreeNode& node = nodes[index];
    children.insert(children.end(), {node.is_leaf ? index : node.false_child, node.is_leaf ? index : node.true_child});
  }
  const Value child_table = build_table(DType::I32, children, std::identity());
  const Value feature_table =
      build_table(DType::I32, nodes, [](const TreeNode& node) { return node.is_leaf ? 0 : node.feature; });
  const Value threshold_table = build_table(features->dtype, nodes, &TreeNode::threshold);
  const Value outcome_table = build_table(DType::U8, nodes, &TreeNode::true_outcomes);
  const Value roots =
      broadcast(build_table(DType::I32, forest.roots, std::identity()), {features->dim(0), std::ssize(forest.roots)});
  const int64_t max_depth = compute_max_depth(nodes);
  if (max_depth == 0) return roots;
  return iterate(max_depth, {roots}, [&](const Value&, const Values& state) -> Values {
    const Value& indices = state[0];
    const Value x = take_along_axis(features, take(feature_table, indices, 0), 1);
    const Value threshold = take(threshold_table, indices, 0);
    Value outcome = scalar(DType::I32, kUnordered);
    outcome = select(less(x, threshold), kLess, outcome);
    outcome = select(equal(x, threshold), kEqual, outcome);
    outcome = select(less(threshold, x), kGreater, outcome);
    const Value branch = minimum(both(outcome, cast(take(outcome_table, indices, 0), DType::I32)), 1);
    return {take(child_table, indices * 2 + branch, 0)};
  })[0];
}

}  // namespace

ForestScores evaluate_forest(const Forest& forest, const Value& features, Combine combine) {
  check_indices(forest, features->dim(1).low());
  const Value leaves = unsqueeze(find_leaves(forest, features), 2);

  // The weights in compressed sparse rows. Entry 0 pads a short row, and goes to a spare target that is then dropped.
  std::vector<LeafWeight> entries{{forest.target_count, 0}};
  Ints offsets{1};
  int64_t max_row_size = 1;
  for (const TreeNode& node : forest.nodes) {
    entries.insert(entries.end(), node.weights.begin(), node.weights.end());
    offsets.push_back(std::ssize(entries));
    max_row_size = std::max(max_row_size, std::ssize(node.weights));
  }
  const Value offset_table = build_table(DType::I32, offsets, std::identity());
  const Value candidates = take(offset_table, leaves, 0) + cast(iota({max_row_size}, 0), DType::I32);
  const Value indices = merge_axes(select(less(candidates, take(offset_table, leaves + 1, 0)), candidates, 0), 1, 3);
  const Value targets = take(build_table(DType::I32, entries, &LeafWeight::target), indices, 0);
  const Value weights = take(build_table(features->dtype, entries, &LeafWeight::weight), indices, 0);

  const auto accumulate = [&](const Value& updates, double initial_value, Combine operation) {
    const Value initial = full(updates->dtype, {features->dim(0), Dim(forest.target_count) + 1}, initial_value);
    return slice(put_along_axis(initial, targets, updates, 1, operation), 1, 0, forest.target_count);
  };
  const Value has_weight = less(0, accumulate(full(DType::I32, targets->shape, 1), 0, Combine::Replace));
  if (combine == Combine::Sum) return {accumulate(weights, 0, combine), has_weight};
  return {select(has_weight, accumulate(weights, combine == Combine::Min ? INFINITY : -INFINITY, combine), 0),
          has_weight};
}

}  // namespace ingot::lower
