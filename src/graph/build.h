// Builds primitive nodes, NumPy style. Operands that do not fit are refused with an Error that gives their shapes.
// Negative axes count from the end.
#pragma once

#include <functional>
#include <optional>

#include "graph/graph.h"

namespace ingot {

// Validates a node, and folds it if its operands are constant or are dimensions. Everything below ends here.
Value make(Op op, Values inputs, DType dtype, Shape shape);

// Sources.
Value input(DType dtype, Shape shape);
Value constant(Tensor data);
Value scalar(DType dtype, double value);
Value full(DType dtype, const Shape& shape, double value);
Value iota(const Shape& shape, int axis);
// An I64 vector.
Value dims_value(const std::vector<Dim>& elements);
// An I64 scalar.
Value dim_value(const Dim& dim);
// A new extent that takes the value of the I64 scalar `count` at run time.
Dim define_extent(Graph& graph, const Value& count, int64_t bound);

// What is known while compiling. Broadcast constants stay small in the graph; `constant_of` expands them.
bool is_constant(const Value& x);
std::optional<Tensor> constant_of(const Value& x);
// The number that every element of x equals.
std::optional<double> uniform_of(const Value& x);
// The elements of a small integer tensor made of constants and dimensions.
std::optional<std::vector<Dim>> dims_of(const Value& x);

// Element-wise. Operands broadcast against each other.
Shape broadcast_shapes(const Shape& a, const Shape& b);
Value map(Fn fn, Values operands);
Value cast(const Value& x, DType to);
Value bitcast(const Value& x, DType to);
Value lookup(const Value& x, Tensor table);

// A value, or a number that takes the type of the value beside it.
struct Operand {
  Operand(Value value) : value(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Operand(double number) : number(number) {}         // NOLINT(google-explicit-constructor)
  Value value;
  double number = 0;
};
Value binary(Fn fn, const Operand& a, const Operand& b);
inline Value operator+(const Operand& a, const Operand& b) { return binary(Fn::Add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return binary(Fn::Sub, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return binary(Fn::Mul, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return binary(Fn::Div, a, b); }
inline Value minimum(const Operand& a, const Operand& b) { return binary(Fn::Min, a, b); }
inline Value maximum(const Operand& a, const Operand& b) { return binary(Fn::Max, a, b); }
inline Value equal(const Operand& a, const Operand& b) { return binary(Fn::Equal, a, b); }
inline Value less(const Operand& a, const Operand& b) { return binary(Fn::Less, a, b); }
inline Value less_equal(const Operand& a, const Operand& b) { return binary(Fn::LessEqual, a, b); }
inline Value clamp(const Value& x, const Operand& low, const Operand& high) { return minimum(maximum(x, low), high); }
// Without this, three values would find std::clamp, which compares pointers.
inline Value clamp(const Value& x, const Value& low, const Value& high) { return minimum(maximum(x, low), high); }
Value select(const Value& condition, const Operand& if_true, const Operand& if_false);

// Views and data movement.
int normalize_axis(int64_t axis, int rank);
Value reshape(const Value& x, Shape shape);
Value squeeze(const Value& x, int axis);
Value unsqueeze(const Value& x, int axis);
// Adds leading axes where `shape` has more.
Value broadcast(const Value& x, const Shape& shape);
Value transpose(const Value& x, std::vector<int> order);
Value move_axis(const Value& x, int from, int to);
Value slice(const Value& x, int axis, const Dim& start, const Dim& count, int64_t step = 1);
Value concat(const Values& parts, int axis);
// Pads one axis with a scalar of x's type; a negative amount cuts.
Value pad(const Value& x, int axis, const Dim& before, const Dim& after, const Value& fill);
// Indices broadcast to `shape`, or to the updates' shape.
Value gather(const Value& data, std::vector<int> follows, const Values& indices, const Shape& shape);
Value scatter(const Value& data, const Value& updates, std::vector<int> follows, const Values& indices,
              Combine combine);
// NumPy's take: the axes of `indices` replace `axis`.
Value take(const Value& data, const Value& indices, int axis);

// Reductions and products.
Value reduce(const Value& x, Combine combine, std::vector<int> axes);
Value cumulate(const Value& x, Combine combine);
Value argsort(const Value& x, const Dim& count, bool descending);
// Of an integer product, in any integer type: a scalar, and a scalar or a vector. Null stands for zero.
struct ZeroPoints {
  Value first;
  Value second;
};
// Both operands have two or more axes; batch axes broadcast.
Value matmul(Value a, Value b, const ZeroPoints& zeros = {});
Value conv(const Value& x, const Value& weights, const Window& window, int64_t groups, const ZeroPoints& zeros = {});
Value pool(const Value& x, const Window& window, Combine combine);

// Traces `body` once. It gets the iteration and the carried values, may use any outer value, and returns the
// next carried values, then any to stack. See op::Loop; a conditional is a loop of one trip.
using LoopBody = std::function<Values(const Value& iteration, const Values& carried)>;
Values loop(const Dim& trips, const Values& carried, const LoopBody& body);

}  // namespace ingot
