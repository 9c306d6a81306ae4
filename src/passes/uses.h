// Who uses each value, for rewrites that must not compute a value twice.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "graph/graph.h"

namespace ingot {

class Uses {
 public:
  // Covers loop bodies too.
  explicit Uses(const Graph& graph) { add(graph); }

  // Each consumer once, in order.
  const Values& consumers(const Value& x) const { return consumers_.at(x.get()); }
  bool is_root(const Value& x) const { return roots_.contains(x.get()); }
  // Null if x is a root or has several.
  Value only_consumer(const Value& x) const {
    return !is_root(x) && consumers(x).size() == 1 ? consumers(x)[0] : nullptr;
  }

  // `rewrite`, during which `is_shared` answers for the new values.
  [[nodiscard]] Graph rewrite(const Graph& graph, const Rewriter& rewriter);
  bool is_shared(const Value& replacement) const { return shared_.contains(replacement->serial); }

 private:
  void add(const Graph& graph);

  std::unordered_map<const Node*, Values> consumers_;
  std::unordered_set<const Node*> roots_;
  std::unordered_set<uint64_t> shared_;
};

// If x varies only along its last axis: that vector.
Value per_column(const Value& x);

// If x repeats one element: that scalar.
Value per_tensor(const Value& x);

// Whether the function costs many times what an addition does.
bool is_transcendental(const Node& node);

}  // namespace ingot
