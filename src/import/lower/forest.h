// Decision forests. All trees descend together, one level in each loop iteration, through tables of their nodes.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

// The outcomes of comparing a feature with a threshold, as bits.
enum ComparisonOutcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

struct LeafWeight {
  int64_t target;
  double weight;
};

struct TreeNode {
  bool is_leaf = true;
  int64_t feature = 0;
  double threshold = 0;
  int true_outcomes = 0;  // The ComparisonOutcome bits that lead to `true_child`.
  int64_t true_child = 0;
  int64_t false_child = 0;
  std::vector<LeafWeight> weights;
};

struct Forest {
  std::vector<TreeNode> nodes;
  Ints roots;
  int64_t target_count = 1;
};

struct ForestScores {
  Value scores;      // [samples, targets], 0 where no leaf has a weight for the target.
  Value has_weight;  // Bool, of the same shape.
};

// Combines by Sum, Min or Max the weights of the leaves that features [samples, features] reach. Rejects a forest with
// a cycle or with an index out of range.
ForestScores evaluate_forest(const Forest& forest, const Value& features, Combine combine);

}  // namespace ingot::lower
