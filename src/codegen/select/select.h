// Kernel choice and weight packing. Packing is said in primitives, so it folds for constants and runs for the rest.
#pragma once

#include "codegen/options.h"
#include "codegen/target.h"
#include "graph/graph.h"

namespace ingot {

// Replaces every MatMul, Conv, Pool, Cumulate and ArgSort by a Call, and the element-wise work that it needs.
[[nodiscard]] Graph select_kernels(const Graph& graph, const Target& target, const GenerateOptions& options);

// The most products that a float accumulator adds in sequence. Equal terms, the worst case, then err by 7e-5 of their
// sum. Only the direct GEMM can split a longer K into blocks.
constexpr int64_t kMaxSequentialFloatTerms = 4608;

// A product in the types of a dot form, with no zero points left.
struct RawProduct {
  DotForm form;
  Value a;
  Value b;
  Value padding;  // A scalar of a's type.
  Value initial;  // For each column, what its sums start from.
  Shape shape;
  const op::Conv* conv;  // Null for a matrix product.
  // For a form that `offsets`: what its tiles will subtract. It is added to `b` once that is packed and padded.
  double offset = 0;
  // Results that cancel to nearly nothing matter, so no method may round worse than a plain sum does.
  bool is_spectrum = false;
  bool is_rectified = false;      // The first operand comes from a ReLU.
  bool has_near_weights = false;  // The whole network's weights are likely to stay in the caches between runs.

  Value with_offset(const Value& packed) const;
  bool needs_blocked_sum() const;
  // See Kernel::choice.
  std::string choice() const;
};

Value select_product(const RawProduct& product, const Target& target, const GenerateOptions& options);
Value select_depthwise(const RawProduct& product);
Value select_pool(const Node& pool, const Value& x);
Value select_row_kernel(const Node& node, const Value& x);

// Kernels read constants from the weights, so a repeated one is written out.
Value stored(const Value& x);

// Pads an axis with zeros to a multiple, and splits it into [pieces, multiple].
Value split_padded(const Value& x, int axis, int64_t multiple);

}  // namespace ingot
