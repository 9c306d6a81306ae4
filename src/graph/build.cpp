#include "graph/build.h"

#include <algorithm>
#include <numeric>

#include "graph/error.h"
#include "graph/size_conflict.h"
#include "graph/validate.h"

namespace ingot {
namespace {

std::vector<int> axes_of(const Value& x) {
  std::vector<int> axes(x->rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Value value_beside(const Operand& operand, const Operand& other) {
  if (operand.value) return operand.value;
  ensure(other.value != nullptr, "one of two operands is a value");
  return scalar(other.value->dtype, operand.number);
}

Values with_indices(Values operands, const Values& indices, const Shape& shape) {
  for (const Value& index : indices) operands.push_back(broadcast(index, shape));
  return operands;
}

Value product(Op op, const Value& a, const Value& b, const ZeroPoints& zeros, const Shape& shape) {
  if (is_float(a->dtype)) return make(std::move(op), {a, b}, a->dtype, shape);
  const auto widened = [](const Value& zero) { return zero ? cast(zero, DType::I32) : scalar(DType::I32, 0); };
  return make(std::move(op),
              {a, b, reshape(widened(zeros.first), {}), broadcast(widened(zeros.second), {shape.back()})}, DType::I32,
              shape);
}

}  // namespace

Value input(DType dtype, Shape shape) { return make(op::Input{}, {}, dtype, std::move(shape)); }

Value constant(Tensor data) {
  const DType dtype = data.dtype();
  Shape shape = to_shape(data.sizes());
  return make(op::Constant{std::move(data)}, {}, dtype, std::move(shape));
}

Value scalar(DType dtype, double value) {
  Tensor data(dtype, {});
  with_type(dtype, [&]<class T>(T) {
    constexpr T kHighest = std::numeric_limits<T>::max();
    // The top of a 64-bit type rounds up to a double outside it.
    const bool saturates = std::is_integral_v<T> && !(value < static_cast<double>(kHighest));
    data.elements<T>()[0] = saturates ? kHighest : static_cast<T>(std::max(value, lowest_of(dtype)));
  });
  return constant(data);
}

Value full(DType dtype, const Shape& shape, double value) { return broadcast(scalar(dtype, value), shape); }

Value iota(const Shape& shape, int axis) {
  axis = normalize_axis(axis, static_cast<int>(shape.size()));
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  return broadcast(make(op::Iota{axis}, {}, DType::I64, line), shape);
}

Value dims_value(const std::vector<Dim>& elements) {
  return make(op::Dims{elements}, {}, DType::I64, {std::ssize(elements)});
}

Value dim_value(const Dim& dim) { return make(op::Dims{{dim}}, {}, DType::I64, {}); }

Dim define_extent(Graph& graph, const Value& count, int64_t bound) {
  if (const auto known = dims_of(count); known && known->size() == 1 && known->front().bound() <= bound) {
    return max(known->front(), 0);
  }
  Dim extent = graph.new_extent(0, bound);
  graph.definitions.push_back(make(op::DefineExtent{extent}, {count}, DType::I64, {}));
  return extent;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    Dim& dim = result[a.size() - b.size() + axis];
    if (dim == 1) dim = b[axis];
    if (b[axis] != 1 && b[axis] != dim) {
      refuse_sizes(dim, b[axis], fmt::format("shapes {} and {} do not broadcast", describe(a), describe(b)));
    }
  }
  return result;
}

Value map(Fn fn, Values operands) {
  Shape shape;
  for (const Value& operand : operands) shape = broadcast_shapes(shape, operand->shape);
  for (Value& operand : operands) operand = broadcast(operand, shape);
  DType dtype = operands.back()->dtype;
  if (fn == Fn::Equal || fn == Fn::Less || fn == Fn::LessEqual) dtype = DType::Bool;
  if (fn == Fn::Dequantize) dtype = DType::F32;
  return make(op::Map{fn}, std::move(operands), dtype, shape);
}

Value cast(const Value& x, DType to) { return x->dtype == to ? x : make(op::Map{Fn::Cast}, {x}, to, x->shape); }

Value bitcast(const Value& x, DType to) { return make(op::Map{Fn::Bitcast}, {x}, to, x->shape); }

Value lookup(const Value& x, Tensor table) {
  const DType dtype = table.dtype();
  return make(op::Lookup{std::move(table)}, {x}, dtype, x->shape);
}

Value binary(Fn fn, const Operand& a, const Operand& b) { return map(fn, {value_beside(a, b), value_beside(b, a)}); }

Value select(const Value& condition, const Operand& if_true, const Operand& if_false) {
  return map(Fn::Select, {condition, value_beside(if_true, if_false), value_beside(if_false, if_true)});
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is outside a tensor of {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Value reshape(const Value& x, Shape shape) { return make(op::Reshape{}, {x}, x->dtype, std::move(shape)); }

Value squeeze(const Value& x, int axis) {
  Shape shape = x->shape;
  shape.erase(shape.begin() + normalize_axis(axis, x->rank()));
  return reshape(x, shape);
}

Value unsqueeze(const Value& x, int axis) {
  Shape shape = x->shape;
  shape.insert(shape.begin() + normalize_axis(axis, x->rank() + 1), 1);
  return reshape(x, shape);
}

Value broadcast(const Value& x, const Shape& shape) {
  if (x->shape == shape) return x;
  Shape ranked = x->shape;
  if (ranked.size() < shape.size()) ranked.insert(ranked.begin(), shape.size() - ranked.size(), 1);
  return make(op::Broadcast{}, {reshape(x, ranked)}, x->dtype, shape);
}

Value transpose(const Value& x, std::vector<int> order) {
  if (!std::ranges::is_permutation(order, axes_of(x))) {
    fail("a transpose of {} needs each of its {} axes once", describe(x->shape), x->rank());
  }
  Shape shape = permuted(x->shape, order);
  return make(op::Transpose{std::move(order)}, {x}, x->dtype, std::move(shape));
}

Value move_axis(const Value& x, int from, int to) {
  from = normalize_axis(from, x->rank());
  std::vector<int> order = axes_of(x);
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x->rank()), from);
  return transpose(x, order);
}

Value slice(const Value& x, int axis, const Dim& start, const Dim& count, int64_t step) {
  axis = normalize_axis(axis, x->rank());
  op::Slice slice{Shape(x->rank(), 0), Ints(x->rank(), 1)};
  slice.start[axis] = start;
  slice.step[axis] = count.bound() > 1 ? step : 1;
  Shape shape = x->shape;
  shape[axis] = count;
  return make(slice, {x}, x->dtype, shape);
}

Value concat(const Values& parts, int axis) {
  if (parts.empty()) fail("there is nothing to concatenate");
  axis = normalize_axis(axis, parts[0]->rank());
  Values filled;
  Dim length = 0;
  for (const Value& part : parts) {
    const Dim& size = part->dim(normalize_axis(axis, part->rank()));
    if (size != 0) filled.push_back(part);
    length = length + size;
  }
  if (filled.empty()) return parts[0];
  Shape shape = filled[0]->shape;
  shape[axis] = length;
  return make(op::Concat{axis}, filled, filled[0]->dtype, shape);
}

Value pad(const Value& x, int axis, const Dim& before, const Dim& after, const Value& fill) {
  axis = normalize_axis(axis, x->rank());
  const auto border = [&](const Dim& amount) {
    Shape shape = x->shape;
    shape[axis] = max(amount, 0);
    return broadcast(reshape(fill, {}), shape);
  };
  const Value padded = concat({border(before), x, border(after)}, axis);
  return slice(padded, axis, max(before * -1, 0), x->dim(axis) + before + after);
}

Value gather(const Value& data, std::vector<int> follows, const Values& indices, const Shape& shape) {
  return make(op::Gather{std::move(follows)}, with_indices({data}, indices, shape), data->dtype, shape);
}

Value scatter(const Value& data, const Value& updates, std::vector<int> follows, const Values& indices,
              Combine combine) {
  return make(op::Scatter{std::move(follows), combine}, with_indices({data, updates}, indices, updates->shape),
              data->dtype, data->shape);
}

Value take(const Value& data, const Value& indices, int axis) {
  axis = normalize_axis(axis, data->rank());
  Shape shape = data->shape;
  shape.insert(shape.erase(shape.begin() + axis), indices->shape.begin(), indices->shape.end());
  // Evenly spaced constant indices are a view.
  if (const auto known = indices->rank() <= 1 && indices->known ? dims_of(indices) : std::nullopt;
      known && !known->empty() && data->dim(axis).is_static()) {
    const int64_t size = data->dim(axis).value();
    Ints places = static_sizes(*known);
    for (int64_t& place : places) place += place < 0 ? size : 0;
    const auto [least, most] = std::ranges::minmax(places);
    const int64_t step = places.size() > 1 && least >= 0 ? places[1] - places[0] : 1;
    const auto uneven = [&](int64_t a, int64_t b) { return b - a != step; };
    if (least >= 0 && most < size && step != 0 && std::ranges::adjacent_find(places, uneven) == places.end()) {
      return reshape(slice(data, axis, places[0], std::ssize(places), step), shape);
    }
  }
  std::vector<int> follows = axes_of(data);
  for (int later = axis + 1; later < data->rank(); ++later) follows[later] += indices->rank() - 1;
  follows[axis] = op::kIndexed;
  Shape aligned = indices->shape;
  aligned.insert(aligned.end(), data->rank() - axis - 1, 1);
  return gather(data, follows, {reshape(indices, aligned)}, shape);
}

Value reduce(const Value& x, Combine combine, std::vector<int> axes) {
  Shape shape = x->shape;
  for (int& axis : axes) {
    axis = normalize_axis(axis, x->rank());
    shape[axis] = 1;
  }
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return make(op::Reduce{combine, std::move(axes)}, {x}, x->dtype, shape);
}

Value cumulate(const Value& x, Combine combine) { return make(op::Cumulate{combine}, {x}, x->dtype, x->shape); }

Value argsort(const Value& x, const Dim& count, bool descending) {
  Shape shape = x->shape;
  shape[normalize_axis(-1, x->rank())] = count;
  return make(op::ArgSort{descending}, {x}, DType::I64, shape);
}

Value matmul(Value a, Value b, const ZeroPoints& zeros) {
  if (a->rank() < 2 || b->rank() < 2) {
    fail("matmul expected matrices, but found {} and {}", describe(a->shape), describe(b->shape));
  }
  const Shape b_batch(b->shape.begin(), b->shape.end() - 2);
  const Shape batch = broadcast_shapes({a->shape.begin(), a->shape.end() - 2}, b_batch);
  const auto batched = [&](const Dim& rows, const Dim& columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  a = broadcast(a, batched(a->dim(-2), a->dim(-1)));
  b = count_of(b_batch) == 1 ? reshape(b, {b->dim(-2), b->dim(-1)}) : broadcast(b, batched(b->dim(-2), b->dim(-1)));
  return product(op::MatMul{}, a, b, zeros, batched(a->dim(-2), b->dim(-1)));
}

Value conv(const Value& x, const Value& weights, const Window& window, int64_t groups, const ZeroPoints& zeros) {
  const Dim& channels = weights->dim(normalize_axis(3, weights->rank()));
  return product(op::Conv{window, groups}, x, weights, zeros, windowed_shape(x->shape, window, channels));
}

Value pool(const Value& x, const Window& window, Combine combine) {
  const Dim& channels = x->dim(normalize_axis(3, x->rank()));
  return make(op::Pool{window, combine}, {x}, x->dtype, windowed_shape(x->shape, window, channels));
}

}  // namespace ingot
