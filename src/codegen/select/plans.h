// The ways to make a dense product. Each method offers plans with their expected cost, and the cheapest is built.
#pragma once

#include <functional>
#include <vector>

#include "codegen/select/select.h"

namespace ingot {

// `batches` products of [rows, depth] x [depth, columns]. A convolution's batches are its groups.
struct ProductSizes {
  explicit ProductSizes(const RawProduct& product);

  Dim batches = 1;
  Dim rows;
  Dim depth;
  Dim columns;
};

struct Plan {
  double cycles;
  std::function<Value()> build;  // Gives null if the weights turn out not to suit the method.
  // If the call keeps weights that kernels/sparse.h can read: which operand that is, and the vectors of its panels.
  int plain_operand = 0;
  int64_t plain_vectors = 0;
};
using Plans = std::vector<Plan>;

// The plans refer to `product`.
void plan_direct(const RawProduct& product, const Target& target, Precision precision, Plans& plans);
void plan_paired(const RawProduct& product, const Target& target, Plans& plans);
void plan_split(const RawProduct& product, const Target& target, Plans& plans);
void plan_winograd(const RawProduct& product, const Target& target, Plans& plans);

// Whether kernels/sparse.h could read a direct product's own panels, and is likely to find many zeros.
bool is_likely_sparse(const RawProduct& product, const Target& target);

// `dense`, the call that was built for the product, or one that first tries to skip the zeros of its input.
Value with_sparse_way(const RawProduct& product, const Target& target, const Value& dense, const Plan& plan);

// Adds the wait for that many bytes of weights, of which the multiplies hide the most.
double with_weight_traffic(const RawProduct& product, double cycles, int64_t bytes);

// Of gathering one batch's patches as elements of `type`; nothing if the first operand is a matrix already.
double patch_cycles(const RawProduct& product, DType type, const Isa& isa);

// The weights of a convolution of one group, as [depth, columns].
Value weight_matrix(const RawProduct& product);

// Whether one constant matrix of float32 multiplies all rows.
bool has_plain_float_weights(const RawProduct& product);

}  // namespace ingot
