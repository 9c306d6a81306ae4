// Sizes that only a run can tell: those that a model computes, and equalities between them that cannot be proved.
#pragma once

#include "graph/build.h"
#include "graph/size_conflict.h"

namespace ingot::lower {

class RunTimeSizes {
 public:
  // `max_size` bounds the computed sizes that nothing in the model does.
  RunTimeSizes(Graph& graph, std::optional<int64_t> max_size) : graph_(graph), max_size_(max_size) {}

  Graph& graph() const { return graph_; }

  // The elements of a small integer tensor. Each one that is not made of dimensions gets an extent.
  Shape of(const Value& integers);
  // Call it after an import that met no other blocker. Throws NeedsMaxSize if `of` lacked a bound.
  void require_bounds() const;

  // Makes a run fail unless the two are equal.
  void assume_equal(const Dim& a, const Dim& b);
  // Makes a run fail, as a size check, if the Bool scalar `condition` holds.
  void assume_false(const Value& condition) { assume_zero(condition); }
  // Makes a run fail if the two are equal.
  void assume_different(const Dim& a, const Dim& b);
  // Calls `lower` for a body that a run may skip, so that what it assumes does not enter `equal_slots`.
  void lower_conditionally(const std::function<void()>& lower);
  // The pairs of extents that are assumed equal, by their slots.
  const std::vector<std::pair<int, int>>& equal_slots() const { return equal_slots_; }

  // A reshape in which one size may be -1, and whose counts of elements need only agree at run time.
  Value reshaped(const Value& x, Shape shape);

  // Calls `lower`. If that is refused, it takes back all extents, assumptions and states that `lower` added.
  void attempt(const std::function<void()>& lower);

  // Calls `lower`, which reads `operands`. After a SizeConflict, it assumes the sizes equal, gives all operands the
  // same one of the two, and tries again. Null operands are skipped.
  void reconcile(Values& operands, const std::function<void()>& lower);

 private:
  struct Computed {
    Value source;
    int64_t index;
    Value definition;
    Dim size;
  };

  Dim size_at(const Value& integers, int64_t index);
  void assume_zero(const Value& magnitude);
  bool settle(const SizeConflict& conflict, Values& operands);

  Graph& graph_;
  std::optional<int64_t> max_size_;
  std::optional<std::string> unbounded_layer_;
  std::vector<Computed> computed_;
  std::vector<std::pair<int, int>> equal_slots_;
};

// One element of a list as a scalar, which is a constant or a dimension if it can be, whatever the others are.
Value element_at(const Value& list, int64_t index);

// The small inputs of `graph` whose values would make all of `values` constants cheaply; none if there are no such.
std::vector<std::string> deciding_inputs(const Graph& graph, const Values& values);

}  // namespace ingot::lower
