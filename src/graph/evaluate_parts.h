// The evaluator's primitives on plain tensors. Operands are taken to be legal, as `validate` defines it.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>

#include "graph/primitives.h"

namespace ingot::reference {

using Tensors = std::span<const Tensor>;

// Element-wise. `result` may be F64 where the primitive says F32.
Tensor cast(const Tensor& x, DType to);
Tensor map(Fn fn, Tensors operands, DType result);
Tensor lookup(const Tensor& x, const Tensor& table);

// Data movement.
Tensor iota(const Ints& sizes, int axis);
Tensor broadcast(const Tensor& x, const Ints& sizes);
Tensor transpose(const Tensor& x, const std::vector<int>& order);
Tensor slice(const Tensor& x, const Ints& start, const Ints& step, const Ints& sizes);
Tensor concat(Tensors parts, int axis, const Ints& sizes);
Tensor gather(const Tensor& data, const std::vector<int>& follows, Tensors indices, const Ints& sizes);
Tensor scatter(const Tensor& data, const Tensor& updates, const op::Scatter& how, Tensors indices);

// Reductions and products.
Tensor reduce(const Tensor& x, const op::Reduce& how, const Ints& sizes);
Tensor cumulate(const Tensor& x, Combine combine);
Tensor argsort(const Tensor& x, bool descending, const Ints& sizes);
Tensor pool(const Tensor& x, const op::Pool& how, const Ints& sizes);
Tensor matmul(Tensors operands, const Ints& sizes);
Tensor conv(Tensors operands, const op::Conv& how, const Ints& sizes);

// The type in which arithmetic on T wraps instead of overflowing.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, uint64_t>;

template <class T>
bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class T>
T combined(Combine combine, T a, T b) {
  switch (combine) {
    case Combine::Sum:
      return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
    case Combine::Product:
      return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
    case Combine::Min:
      return is_nan(b) || b < a ? b : a;
    case Combine::Max:
      return is_nan(b) || b > a ? b : a;
    case Combine::Replace:
      break;
  }
  return b;
}

// Calls `visit(output pixel, input pixel, count, tap)` for each run of `count` outputs in a row whose tap lies inside
// the input. Pixels are flat indices into [N, H, W]; along a run the input moves by the window's stride.
template <class Visit>
void for_each_tap_run(const Window& window, const Ints& in, const Ints& out, Visit visit) {
  // The taps that reach the input from any of the outputs `first` to `last`. A window may be mostly padding.
  const auto taps_along = [&](int axis, int64_t first, int64_t last) {
    const auto taps_before = [&](int64_t place, int64_t output) {
      const int64_t distance = place + window.pad_before[axis] - output * window.stride[axis];
      return std::clamp<int64_t>(ceil_div(distance, window.dilation[axis]), 0, window.size[axis]);
    };
    return std::pair(taps_before(0, last), taps_before(in[axis + 1], first));
  };
  const auto [left, right] = taps_along(1, 0, out[2] - 1);
  for (int64_t row = 0; row < out[0] * out[1]; ++row) {
    const auto [top, bottom] = taps_along(0, row % out[1], row % out[1]);
    for (int64_t down = top; down < bottom; ++down) {
      const int64_t y = row % out[1] * window.stride[0] - window.pad_before[0] + down * window.dilation[0];
      for (int64_t across = left; across < right; ++across) {
        const int64_t x = across * window.dilation[1] - window.pad_before[1];
        const int64_t first = x < 0 ? ceil_div(-x, window.stride[1]) : 0;
        const int64_t end = std::min(out[2], ceil_div(in[2] - x, window.stride[1]));
        if (first >= end) continue;
        visit(row * out[2] + first, (row / out[1] * in[1] + y) * in[2] + x + first * window.stride[1], end - first,
              down * window.size[1] + across);
      }
    }
  }
}

}  // namespace ingot::reference
