// The tree ensembles of ai.onnx.ml.
#include <algorithm>
#include <cmath>
#include <set>

#include "import/lower/forest.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/ml_scores.h"

namespace ingot::onnx {
namespace {

using namespace lower;

struct BranchMode {
  std::string_view name;
  int true_outcomes;
};

// In the order of TreeEnsemble's numbering, which continues with kMembershipMode.
constexpr std::array<BranchMode, 6> kBranchModes{{{"BRANCH_LEQ", kLess | kEqual},
                                                  {"BRANCH_LT", kLess},
                                                  {"BRANCH_GTE", kGreater | kEqual},
                                                  {"BRANCH_GT", kGreater},
                                                  {"BRANCH_EQ", kEqual},
                                                  {"BRANCH_NEQ", kLess | kGreater | kUnordered}}};
constexpr int64_t kMembershipMode = 6;

// In the order of TreeEnsemble's numbering.
enum class Aggregation : uint8_t { Average, Sum, Min, Max };

template <class T>
std::vector<T> check_length(std::vector<T> values, std::string_view name, size_t expected_count) {
  if (values.size() != expected_count) {
    fail("the attribute '{}' must have {} values, but has {}", name, expected_count, values.size());
  }
  return values;
}

Ints read_integers(const Call& call, const std::string& name, size_t expected_count) {
  return check_length(call.ints(name), name, expected_count);
}

// From the attribute `name` or `name`_as_tensor. Empty if there is neither.
std::vector<double> read_reals(const Call& call, const std::string& name) {
  if (call.has(name + "_as_tensor")) return call.tensor(name + "_as_tensor").to_vector<double>();
  return call.has(name) ? call.reals(name) : std::vector<double>();
}

std::vector<double> read_float_tensor(const Call& call, std::string_view name) {
  return constant_of(decode(constant(call.tensor(name))))->to_vector<double>();
}

// For each node: kUnordered if a NaN takes its true branch, else 0.
std::vector<int> read_missing_value_outcomes(const Call& call, size_t node_count) {
  constexpr std::string_view kName = "nodes_missing_value_tracks_true";
  const Ints flags = call.ints(kName, {});
  std::vector<int> outcomes;
  for (const int64_t flag : flags) outcomes.push_back(flag != 0 ? kUnordered : 0);
  return flags.empty() ? std::vector<int>(node_count) : check_length(outcomes, kName, node_count);
}

// For the regressor and the classifier, whose attributes about leaves start with `leaf_prefix`.
Forest read_forest_with_ids(const Call& call, const std::string& leaf_prefix, int64_t target_count) {
  const Ints tree_ids = call.ints("nodes_treeids");
  const size_t node_count = tree_ids.size();
  const Ints node_ids = read_integers(call, "nodes_nodeids", node_count);
  const Ints features = read_integers(call, "nodes_featureids", node_count);
  const Ints true_ids = read_integers(call, "nodes_truenodeids", node_count);
  const Ints false_ids = read_integers(call, "nodes_falsenodeids", node_count);
  const Names modes = check_length(call.texts("nodes_modes"), "nodes_modes", node_count);
  const std::vector<double> thresholds = check_length(read_reals(call, "nodes_values"), "nodes_values", node_count);
  const std::vector<int> missing_outcomes = read_missing_value_outcomes(call, node_count);

  Forest forest{.nodes = std::vector<TreeNode>(node_count), .target_count = target_count};
  std::map<std::pair<int64_t, int64_t>, int64_t> indices;
  std::set<int64_t> seen_trees;
  for (int64_t index = 0; index < std::ssize(tree_ids); ++index) {
    if (!indices.emplace(std::pair(tree_ids[index], node_ids[index]), index).second) {
      fail("tree {} has node {} twice", tree_ids[index], node_ids[index]);
    }
    if (seen_trees.insert(tree_ids[index]).second) forest.roots.push_back(index);
  }
  const auto find_node = [&](int64_t tree_id, int64_t node_id) {
    const auto found = indices.find({tree_id, node_id});
    if (found == indices.end()) fail("tree {} has no node {}", tree_id, node_id);
    return found->second;
  };
  std::vector<bool> has_parent(node_count);
  for (size_t index = 0; index < node_count; ++index) {
    if (modes[index] == "LEAF") continue;
    const auto* mode = std::ranges::find(kBranchModes, modes[index], &BranchMode::name);
    if (mode == kBranchModes.end()) fail("nodes_modes '{}' is not supported", modes[index]);
    forest.nodes[index] = {false,
                           features[index],
                           thresholds[index],
                           mode->true_outcomes | missing_outcomes[index],
                           find_node(tree_ids[index], true_ids[index]),
                           find_node(tree_ids[index], false_ids[index])};
    has_parent[forest.nodes[index].true_child] = has_parent[forest.nodes[index].false_child] = true;
  }
  for (const int64_t root : forest.roots) {
    if (has_parent[root]) fail("the first node of tree {} must be its root, but has a parent", tree_ids[root]);
  }

  const Ints leaf_tree_ids = call.ints(leaf_prefix + "_treeids");
  const Ints leaf_ids = read_integers(call, leaf_prefix + "_nodeids", leaf_tree_ids.size());
  const Ints targets = read_integers(call, leaf_prefix + "_ids", leaf_ids.size());
  const std::string weights_name = leaf_prefix + "_weights";
  const std::vector<double> weights = check_length(read_reals(call, weights_name), weights_name, leaf_ids.size());
  for (size_t index = 0; index < leaf_ids.size(); ++index) {
    forest.nodes[find_node(leaf_tree_ids[index], leaf_ids[index])].weights.push_back({targets[index], weights[index]});
  }
  return forest;
}

// Appends a binary search for the sorted `members` and returns its root. `branch` gives the feature and the children.
int64_t append_membership_test(Forest& forest, TreeNode branch, std::span<const double> members) {
  if (members.size() > 1) {
    const size_t half = members.size() / 2;
    const int64_t low_child = append_membership_test(forest, branch, members.first(half));
    const int64_t high_child = append_membership_test(forest, branch, members.subspan(half));
    branch = {false, branch.feature, members[half], kLess, low_child, high_child};
  } else if (members.size() == 1) {
    branch.threshold = members[0];
    branch.true_outcomes |= kEqual;
  }
  forest.nodes.push_back(branch);
  return std::ssize(forest.nodes) - 1;
}

// For TreeEnsemble. The leaves follow the branches in the forest's nodes.
Forest read_indexed_forest(const Call& call) {
  const Ints features = call.ints("nodes_featureids");
  const size_t branch_count = features.size();
  const Ints modes = check_length(call.tensor("nodes_modes").to_vector<int64_t>(), "nodes_modes", branch_count);
  const std::vector<double> thresholds =
      check_length(read_float_tensor(call, "nodes_splits"), "nodes_splits", branch_count);
  const std::vector<int> missing_outcomes = read_missing_value_outcomes(call, branch_count);
  const std::vector<double> weights = read_float_tensor(call, "leaf_weights");
  const Ints targets = read_integers(call, "leaf_targetids", weights.size());
  const auto read_children = [&](const std::string& side) {
    Ints children = read_integers(call, "nodes_" + side + "nodeids", branch_count);
    const Ints is_leaf = read_integers(call, "nodes_" + side + "leafs", branch_count);
    for (size_t index = 0; index < branch_count; ++index) {
      const int64_t count = is_leaf[index] != 0 ? std::ssize(weights) : std::ssize(features);
      if (children[index] < 0 || children[index] >= count) {
        fail("nodes_{}nodeids: index {} is out of range [0, {})", side, children[index], count);
      }
      if (is_leaf[index] != 0) children[index] += std::ssize(features);
    }
    return children;
  };
  const Ints true_children = read_children("true");
  const Ints false_children = read_children("false");

  Forest forest{std::vector<TreeNode>(branch_count), call.ints("tree_roots"), call.integer("n_targets")};
  for (size_t index = 0; index < weights.size(); ++index)
    forest.nodes.push_back({.weights = {{targets[index], weights[index]}}});
  // One set for each membership branch, each followed by a NaN.
  std::vector<double> members =
      call.has("membership_values") ? read_float_tensor(call, "membership_values") : std::vector<double>();
  auto set_begin = members.begin();
  for (size_t index = 0; index < branch_count; ++index) {
    TreeNode branch{false,
                    features[index],
                    thresholds[index],
                    missing_outcomes[index],
                    true_children[index],
                    false_children[index]};
    if (modes[index] < 0 || modes[index] > kMembershipMode) fail("nodes_modes {} is not supported", modes[index]);
    if (modes[index] == kMembershipMode) {
      if (set_begin == members.end()) fail("membership_values has no set for node {}", index);
      const auto set_end = std::find_if(set_begin, members.end(), [](double value) { return std::isnan(value); });
      std::sort(set_begin, set_end);
      const int64_t root = append_membership_test(forest, branch, {set_begin, set_end});
      branch = forest.nodes[root];
      set_begin = set_end == members.end() ? set_end : set_end + 1;
    } else {
      branch.true_outcomes |= kBranchModes[modes[index]].true_outcomes;
    }
    forest.nodes[index] = branch;
  }
  return forest;
}

// Compares and accumulates in float64 if the input or the thresholds have that type.
ForestScores aggregate_trees(const Call& call, const Forest& forest, Aggregation aggregation) {
  const bool is_float64 = call[0]->dtype == DType::F64 || (call.has("nodes_values_as_tensor") &&
                                                           call.tensor("nodes_values_as_tensor").dtype() == DType::F64);
  const Combine combine =
      aggregation == Aggregation::Min ? Combine::Min : (aggregation == Aggregation::Max ? Combine::Max : Combine::Sum);
  ForestScores result =
      evaluate_forest(forest, get_feature_matrix(call, is_float64 ? DType::F64 : DType::F32), combine);
  if (aggregation == Aggregation::Average) result.scores = result.scores / static_cast<double>(forest.roots.size());
  return result;
}

Value add_base_values(const Value& scores, const std::vector<double>& base_values) {
  if (base_values.empty()) return scores;
  return scores + make_vector(scores->dtype, check_length(base_values, "base_values", scores->dim(1).value()));
}

Value lower_regressor(const Call& call) {
  using enum Aggregation;
  const auto aggregation =
      call.choice<Aggregation>("aggregate_function", {{"SUM", Sum}, {"AVERAGE", Average}, {"MIN", Min}, {"MAX", Max}});
  const Value scores =
      aggregate_trees(call, read_forest_with_ids(call, "target", call.integer("n_targets")), aggregation).scores;
  return cast(apply_post_transform(add_base_values(scores, read_reals(call, "base_values")), read_post_transform(call)),
              DType::F32);
}

Values lower_classifier(const Call& call) {
  const Ints labels = read_class_labels(call, "classlabels_int64s");
  const auto [sums, has_weight] =
      aggregate_trees(call, read_forest_with_ids(call, "class", std::ssize(labels)), Aggregation::Sum);
  std::vector<double> base_values = read_reals(call, "base_values");
  const PostTransform transform = read_post_transform(call);
  const Ints class_ids = call.ints("class_ids");
  const bool has_one_score = labels.size() == 2 && std::set(class_ids.begin(), class_ids.end()).size() == 1;
  const bool is_expanded = has_one_score && class_ids[0] == 0 && base_values.size() < 2;
  if (labels.size() == 2 && base_values.size() == 1) base_values.push_back(0);
  const Value scores = add_base_values(sums, base_values);
  if (!has_one_score) {
    // Without base values, a class that no leaf votes for cannot win.
    const Value votes = base_values.empty() ? select(has_weight, scores, -INFINITY) : scores;
    return {select_top_label(votes, labels), cast(apply_post_transform(scores, transform), DType::F32)};
  }
  // Exporters give a binary classifier one score, for the second label: a probability unless a weight is negative.
  const bool is_probability =
      std::ranges::none_of(read_reals(call, "class_weights"), [](double weight) { return weight < 0; });
  const Value score = slice(scores, 1, class_ids[0], 1);
  const Value transformed =
      is_expanded ? expand_binary_score(score, is_probability, transform) : apply_post_transform(scores, transform);
  return {select_binary_label(less(is_probability ? 0.5 : 0, score), labels), cast(transformed, DType::F32)};
}

template <class Enum>
Enum read_enum(const Call& call, std::string_view name, Enum default_value, Enum last_value) {
  const int64_t value = call.integer(name, static_cast<int64_t>(default_value));
  if (value < 0 || value > static_cast<int64_t>(last_value)) fail("{} {} is not supported", name, value);
  return static_cast<Enum>(value);
}

Value lower_ensemble(const Call& call) {
  const Aggregation aggregation = read_enum(call, "aggregate_function", Aggregation::Sum, Aggregation::Max);
  return apply_post_transform(aggregate_trees(call, read_indexed_forest(call), aggregation).scores,
                              read_enum(call, "post_transform", PostTransform::None, PostTransform::Probit));
}

}  // namespace

Operators get_ml_tree_operators() {
  return {
      {"ai.onnx.ml.TreeEnsemble", lower_ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", lower_classifier, "No string labels"},
      {"ai.onnx.ml.TreeEnsembleRegressor", lower_regressor},
  };
}

}  // namespace ingot::onnx
