#include "import/lower/window.h"

#include <algorithm>
#include <utility>

#include "graph/error.h"
#include "import/lower/math.h"
#include "import/lower/movement.h"

namespace ingot::lower {
namespace {

void check_rank(const Value& x, const Sliding& window) {
  if (window.empty() || x->shape.size() != window.size() + 2) {
    fail("a window of {} axes does not fit a tensor of shape {}", window.size(), describe(x->shape));
  }
}

// A single axis is the width.
Window planar(const Sliding& axes) {
  Window window;
  size_t slot = 2 - axes.size();
  for (const WindowAxis& axis : axes) {
    window.size[slot] = axis.size;
    window.stride[slot] = axis.stride;
    window.dilation[slot] = axis.dilation;
    window.pad_before[slot] = axis.pad_before;
    window.pad_after[slot++] = axis.pad_after + axis.overhang;
  }
  return window;
}

bool is_padded_by_run(const WindowAxis& axis) { return axis.same_with_odd_after.has_value(); }

// Windows have constant padding, so any other is written out before `slide` goes over it.
template <class Slide>
Value over_written_padding(const Value& x, const Sliding& window, const Value& fill, Slide slide) {
  Value padded = x;
  Sliding plain = window;
  for (int axis = 1; axis + 1 < x->rank(); ++axis) {
    if (!is_padded_by_run(window[axis - 1])) continue;
    const auto [before, after] = window[axis - 1].padding(x->dim(axis));
    padded = pad(padded, axis, max(before, 0), max(after, 0), fill);
    plain[axis - 1].same_with_odd_after.reset();
  }
  // The sizes are these already, but cannot be proved to be.
  Value result = slide(padded, plain);
  for (int axis = 1; axis + 1 < x->rank(); ++axis)
    result = slice(result, axis, 0, window[axis - 1].positions(x->dim(axis)));
  return result;
}

// Splits a transposed convolution by the phase of the output position within the stride. Each phase is a plain
// convolution with every stride-th tap, and phases with as many taps as each other share one.
struct Phases {
  const Value& x;
  const Sliding& window;
  int64_t groups;
  const ZeroPoints& zeros;
  Ints extra;  // Positions computed beyond the input's, on each axis.

  int rank() const { return static_cast<int>(window.size()); }

  // [batch, positions..., groups, phases..., outputs / groups], from weights whose first `axis` axes have each
  // become [taps, phases].
  Value from_axis(int axis, const Value& weights) const {
    if (axis == rank()) return product(weights);
    const int64_t stride = window[axis].stride;
    const int64_t size = weights->dim(2 * axis).value();
    Values parts;
    const auto add = [&](int64_t first, int64_t phases, int64_t taps) {
      if (phases == 0) return;
      const Value taken = (taps - 1.0 - iota({taps, phases}, 0)) * stride + iota({taps, phases}, 1) + first;
      parts.push_back(from_axis(axis + 1, take(weights, taken, 2 * axis)));
    };
    add(0, size % stride, size / stride + 1);
    if (size >= stride) add(size % stride, stride - size % stride, size / stride);
    const int phase_axis = rank() + 2 + axis;
    const Value result = concat(parts, phase_axis);
    return pad(result, phase_axis, 0, stride - result->dim(phase_axis), scalar(result->dtype, 0));
  }

  Value product(const Value& weights) const {
    const Dim per_group = weights->dim(-1) / groups;
    std::vector<int> order(2 * rank() + 3);
    Sliding plain;
    for (int axis = 0; axis < rank(); ++axis) {
      order[axis] = 2 * axis;
      order[rank() + 2 + axis] = 2 * axis + 1;
      WindowAxis next{.size = weights->dim(2 * axis).value(), .dilation = window[axis].dilation};
      next.pad_before = next.span() - 1;
      next.pad_after = extra[axis];
      plain.push_back(next);
    }
    order[rank()] = 2 * rank();
    order[rank() + 1] = 2 * rank() + 1;
    order.back() = 2 * rank() + 2;
    const Value sorted = transpose(split_axis(weights, -1, {groups, per_group}), order);
    const Shape columns = part(sorted->shape, rank() + 1, sorted->rank());
    ZeroPoints phased = zeros;
    if (zeros.second && count_of(zeros.second->shape) != 1) {
      phased.second =
          flatten(broadcast(reshape(zeros.second, joined({{groups}, Shape(rank(), 1), {per_group}})), columns));
    }
    return split_axis(conv_nd(x, merge_axes(sorted, rank() + 1, sorted->rank()), plain, groups, phased), -1, columns);
  }
};

}  // namespace

Dim WindowAxis::positions(const Dim& input) const {
  if (same_with_odd_after) return (input + (stride - 1)) / stride;
  return (input + (pad_before + pad_after + overhang - span())) / stride + 1;
}

std::pair<Dim, Dim> WindowAxis::padding(const Dim& input) const {
  if (!same_with_odd_after) return {pad_before, pad_after};
  const Dim total = max(span() - 1 - (input + (stride - 1)) % stride, 0);
  const Dim before = (total + (*same_with_odd_after ? 0 : 1)) / 2;
  return {before, total - before};
}

void WindowAxis::pad_same(const Dim& input, bool odd_after) {
  same_with_odd_after = odd_after;
  const auto [before, after] = padding(input);
  if (!before.is_static() || !after.is_static()) return;
  pad_before = before.value();
  pad_after = after.value();
  same_with_odd_after.reset();
}

Value conv_nd(const Value& x, const Value& weights, const Sliding& window, int64_t groups, const ZeroPoints& zeros) {
  check_rank(x, window);
  check_rank(weights, window);
  const Value fill = zeros.first ? cast(reshape(zeros.first, {}), x->dtype) : scalar(x->dtype, 0);
  if (std::ranges::any_of(window, is_padded_by_run)) {
    return over_written_padding(x, window, fill, [&](const Value& padded, const Sliding& plain) {
      return conv_nd(padded, weights, plain, groups, zeros);
    });
  }
  if (window.size() == 1)
    return squeeze(conv(unsqueeze(x, 1), unsqueeze(weights, 0), planar(window), groups, zeros), 1);
  if (window.size() == 2) return conv(x, weights, planar(window), groups, zeros);

  // The outermost axis joins the batch, one tap at a time.
  const WindowAxis& depth = window.front();
  const Dim positions = depth.positions(x->dim(1));
  const Value padded = pad(x, 1, depth.pad_before, depth.pad_after, fill);
  Value total;
  for (int64_t tap = 0; tap < depth.size; ++tap) {
    const Value planes = merge_axes(slice(padded, 1, tap * depth.dilation, positions, depth.stride), 0, 2);
    const Value term = conv_nd(planes, pick(weights, 0, tap), {window.begin() + 1, window.end()}, groups, zeros);
    total = total ? total + term : term;
  }
  return split_axis(total, 0, {x->dim(0), positions});
}

Value conv_transpose(const Value& x, const Value& weights, const Sliding& window, const Shape& output, int64_t groups,
                     const ZeroPoints& zeros) {
  check_rank(x, window);
  check_rank(weights, window);
  const int rank = static_cast<int>(window.size());
  Value kernel = weights;
  Sliding dense = window;
  Ints extra;
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& along = window[axis];
    if (is_padded_by_run(along)) fail("its padding needs a fixed size; fix it with --shape");
    const Dim beyond = output.at(axis) + along.pad_before - x->dim(axis + 1) * along.stride;
    extra.push_back(ceil_div(std::max<int64_t>(beyond.value(), 0), along.stride));
    if (along.stride == 1 || along.dilation == 1) continue;
    if (zeros.second) fail("an integer transposed convolution cannot have both a stride and a dilation");
    const Value spaced = pad(unsqueeze(kernel, axis + 1), axis + 1, 0, along.dilation - 1, scalar(kernel->dtype, 0));
    kernel = slice(merge_axes(spaced, axis, axis + 2), axis, 0, along.span());
    dense[axis].dilation = 1;
  }
  const Value phased = Phases{x, dense, groups, zeros, extra}.from_axis(0, kernel);

  std::vector<int> order{0};
  Shape shape{x->dim(0)};
  for (int axis = 0; axis < rank; ++axis) {
    order.insert(order.end(), {1 + axis, rank + 2 + axis});
    shape.push_back(phased->dim(1 + axis) * window[axis].stride);
  }
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  shape.push_back(weights->dim(-1));
  Value result = reshape(transpose(phased, order), shape);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t before = window[axis].pad_before;
    result = pad(result, axis + 1, -before, output[axis] + before - shape[axis + 1], scalar(result->dtype, 0));
  }
  return result;
}

Value pool_nd(const Value& x, const Sliding& window, Combine combine) {
  check_rank(x, window);
  if (std::ranges::any_of(window, is_padded_by_run)) {
    const double fill = combine == Combine::Sum   ? 0
                        : combine == Combine::Max ? lowest_of(x->dtype)
                                                  : highest_of(x->dtype);
    return over_written_padding(x, window, scalar(x->dtype, fill), [&](const Value& padded, const Sliding& plain) {
      return pool_nd(padded, plain, combine);
    });
  }
  if (window.size() == 1) return squeeze(pool(unsqueeze(x, 1), planar(window), combine), 1);
  if (window.size() == 2) return pool(x, planar(window), combine);
  const Value inner = pool_nd(merge_axes(x, 0, 2), {window.begin() + 1, window.end()}, combine);
  const Shape plane = part(inner->shape, 1, inner->rank());
  return split_axis(pool_nd(reshape(inner, {x->dim(0), x->dim(1), count_of(plane)}), {window.front()}, combine), 2,
                    plane);
}

Value tap_counts(const Shape& x, const Sliding& window, bool count_padding) {
  Value counts = scalar(DType::F32, 1);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    WindowAxis along = window[axis];
    Dim length = x.at(axis + 1);
    if (count_padding) length = length + std::exchange(along.pad_before, 0) + std::exchange(along.pad_after, 0);
    if (along.pad_before + along.pad_after + along.overhang == 0 && (count_padding || !is_padded_by_run(along))) {
      counts = counts * static_cast<double>(along.size);
    } else {
      const Value line = pool_nd(full(DType::F32, {1, length, 1}, 1), {along}, Combine::Sum);
      counts = counts * along_axis(line, static_cast<int>(axis) + 1, static_cast<int>(x.size()));
    }
  }
  return counts;
}

Value average_pool(const Value& x, const Sliding& window, bool count_padding) {
  const Value total = pool_nd(x, window, Combine::Sum);
  return total / cast(tap_counts(x->shape, window, count_padding), x->dtype);
}

}  // namespace ingot::lower
