// The primitives that importers lower every operator to. `evaluate.h` is their executable definition.
#pragma once

#include <array>
#include <memory>
#include <variant>
#include <vector>

#include "graph/tensor.h"

namespace ingot {

struct Graph;
class Kernel;

// Element-wise functions. Operands have one shape and, unless noted, one type. Integer arithmetic wraps.
enum class Fn : uint8_t {
  Cast,     // Between computable types. Float to integer truncates and saturates, NaN giving 0; to Bool is `!= 0`.
  Bitcast,  // To a type of the same size.
  Neg,
  Abs,
  Not,           // Logical for Bool, else bitwise; And, Or and Xor likewise.
  LeadingZeros,  // Integers; zero gives the width.
  // Floats only.
  Floor,
  Ceil,
  Round,  // Ties to even.
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Atan,
  Tanh,
  Sigmoid,
  Erf,
  // Two operands.
  Add,
  Sub,
  Mul,
  Div,  // Integers truncate; a zero divisor gives 0.
  Rem,  // Has the dividend's sign, as C's % and fmod; an integer zero divisor gives 0.
  Pow,  // Floats only.
  Min,  // Min and Max give NaN if either operand is NaN.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,   // Counts lie in [0, width); others are taken modulo the width.
  ShiftRight,  // Arithmetic for signed types.
  Equal,       // Comparisons give Bool.
  Less,
  LessEqual,
  MulHigh,        // I16 or I32: (2ab + 2^(width-1)) >> width, saturated. Arm's SQRDMULH.
  RoundingShift,  // I16, I32 or I64: a / 2^b to nearest, ties away from zero; b in [0, width).
  // Three operands.
  Select,  // (Bool, if true, if false)
  MulAdd,  // Floats: a * b + c with one rounding. Only for targets with FMA instructions.
  // (F32 x, F32 scale, zero) in zero's 8- or 16-bit type: saturate(round_even(x / scale) + zero). NaN gives the
  // minimum.
  Quantize,
  Dequantize,  // (integer q, F32 scale, zero of q's type) in F32: float(q - zero) * scale
};

enum class Combine : uint8_t { Sum, Product, Min, Max, Replace };

// A sliding window over the two middle axes of [batch, height, width, channels].
// Output position p covers input positions p * stride - pad_before + tap * dilation. Padding is never negative.
struct Window {
  std::array<int64_t, 2> size{1, 1};
  std::array<int64_t, 2> stride{1, 1};
  std::array<int64_t, 2> dilation{1, 1};
  std::array<int64_t, 2> pad_before{0, 0};
  std::array<int64_t, 2> pad_after{0, 0};

  int64_t span(int axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
  int64_t taps() const { return size[0] * size[1]; }
  bool is_padded() const { return pad_before[0] + pad_before[1] + pad_after[0] + pad_after[1] > 0; }
};

// The result's type and shape are the node's, so a primitive holds only what those leave open.
namespace op {

struct Input {};

struct Constant {
  Tensor data;
};

// I64: each element's index along `axis`.
struct Iota {
  int axis;
};

// I64: dimensions as data, in row-major order.
struct Dims {
  std::vector<Dim> elements;
};

// (I64 scalar): sets a run-time extent, cut to [0, bound] with a fault if it was above. Gives the extent.
struct DefineExtent {
  Dim extent;
};

struct Map {
  Fn fn;
};

// (8-bit x): table[x's byte, read as unsigned], from a table of 256.
struct Lookup {
  Tensor table;
};

// Views, which move no data where their consumer can follow strides.
struct Reshape {};
struct Broadcast {};  // The rank stays; axes of size 1 grow.
struct Transpose {
  std::vector<int> order;  // Result axis i is operand axis order[i].
};
struct Slice {
  std::vector<Dim> start;
  Ints step;  // Any sign.
};

struct Concat {
  int axis;
};

// For each axis of the data: the result axis whose index it takes, or kIndexed to take the next index operand.
// Index operands are integers of the result's shape. A negative index counts from the end; one out of range is a fault.
constexpr int kIndexed = -1;

// (data, indices...)
struct Gather {
  std::vector<int> follows;
};

// (data, updates, indices...): data with the updates combined in, in row-major order.
// `follows` and the indices refer to the updates' shape.
struct Scatter {
  std::vector<int> follows;
  Combine combine;
};

// Reduced axes stay, with size 1. The order of a float sum is not defined. Min and Max give NaN if they meet one.
struct Reduce {
  Combine combine;
  std::vector<int> axes;  // Ascending.
};

// Inclusive running reduction along the last axis.
struct Cumulate {
  Combine combine;
};

// I64: the indices of the first elements in a stable sort along the last axis. NaN is the largest value.
struct ArgSort {
  bool descending;
};

// Products take two floats of one type, or two integers of 8 or 16 bits, which give a wrapping I32.
// Integer products have two more operands, I32 zero points that are subtracted first: a scalar for the
// first operand and a vector, one for each output column or channel, for the second.

// ([batch..., M, K], [batch..., K, N] or [K, N]) gives [batch..., M, N].
struct MatMul {};

// ([N, H, W, C], [window height, window width, C / groups, O]) gives [N, H', W', O]. Padding adds nothing to the sum.
struct Conv {
  Window window;
  int64_t groups;
};

// ([N, H, W, C]): Sum, Min or Max over the taps that lie inside the input.
struct Pool {
  Window window;
  Combine combine;
};

// (carried..., captured...): runs `body` until the first carried value, a Bool scalar, is false, or `trips` times.
// The body maps (I64 iteration, carried..., captured...) to (carried..., stacked...).
// Its results are the last carried values, then each stacked one as [trips, ...], zero where no trip was made.
struct Loop {
  std::shared_ptr<const Graph> body;
  Dim trips;
  int carried;
};

// (Loop): one of its results.
struct Result {
  int index;
};

// What the back end puts in place of a primitive once it has chosen code for it. It cannot be evaluated.
struct Call {
  std::shared_ptr<const Kernel> kernel;
};

}  // namespace op

using Op = std::variant<op::Input, op::Constant, op::Iota, op::Dims, op::DefineExtent, op::Map, op::Lookup, op::Reshape,
                        op::Broadcast, op::Transpose, op::Slice, op::Concat, op::Gather, op::Scatter, op::Reduce,
                        op::Cumulate, op::ArgSort, op::MatMul, op::Conv, op::Pool, op::Loop, op::Result, op::Call>;

std::string_view name_of(Fn fn);
std::string_view name_of(Combine combine);
std::string_view name_of(const Op& op);
int arity_of(Fn fn);

}  // namespace ingot
