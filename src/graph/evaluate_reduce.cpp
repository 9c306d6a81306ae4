#include <limits>
#include <numeric>

#include "graph/evaluate_parts.h"

namespace ingot::reference {
namespace {

// Filled with the result of combining nothing.
Tensor identities(Combine combine, DType dtype, const Ints& sizes) {
  Tensor result(dtype, sizes);
  with_type(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    T identity = combine == Combine::Sum ? 0 : 1;
    if (combine == Combine::Max) identity = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    if (combine == Combine::Min && dtype != DType::Bool) {
      identity = Limits::has_infinity ? Limits::infinity() : Limits::max();
    }
    std::ranges::fill(result.elements<T>(), identity);
  });
  return result;
}

// Combines `count` elements, at least one, pairwise.
template <class T>
T reduce_pairwise(Combine combine, const T* elements, int64_t count) {
  if (count == 1) return *elements;
  return combined(combine, reduce_pairwise(combine, elements, count / 2),
                  reduce_pairwise(combine, elements + count / 2, count - count / 2));
}

// Running float32 sums accumulate in float64, so that their error does not grow with the term count.
bool needs_wide_accumulator(const Tensor& x, Combine combine) {
  return x.dtype() == DType::F32 && combine == Combine::Sum;
}

}  // namespace

Tensor reduce(const Tensor& x, const op::Reduce& how, const Ints& sizes) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int axis) { return !std::ranges::binary_search(how.axes, axis); });
  const Tensor rows = transpose(x, order);
  Tensor result = identities(how.combine, x.dtype(), sizes);
  with_type(x.dtype(), [&]<class T>(T) {
    const T* next = rows.elements<T>().data();
    if (x.count() == 0) return;
    const int64_t row_size = x.count() / result.count();
    for (T& total : result.elements<T>()) {
      total = combined(how.combine, total, reduce_pairwise(how.combine, next, row_size));
      next += row_size;
    }
  });
  return result;
}

Tensor cumulate(const Tensor& x, Combine combine) {
  if (needs_wide_accumulator(x, combine)) return cast(cumulate(cast(x, DType::F64), combine), x.dtype());
  Tensor result(x.dtype(), x.sizes());
  with_type(x.dtype(), [&]<class T>(T) {
    const auto in = x.elements<T>();
    const auto out = result.elements<T>();
    for (int64_t i = 0; i < x.count(); ++i) {
      out[i] = i % x.sizes().back() == 0 ? in[i] : combined(combine, out[i - 1], in[i]);
    }
  });
  return result;
}

Tensor argsort(const Tensor& x, bool descending, const Ints& sizes) {
  Tensor result(DType::I64, sizes);
  const int64_t length = x.sizes().back();
  const int64_t kept = sizes.back();
  const auto precedes = with_type(x.dtype(), []<class T>(T) {
    return +[](const Tensor& keys, int64_t i, int64_t j) {
      const T a = keys.elements<T>()[i];
      const T b = keys.elements<T>()[j];
      return a < b || (is_nan(b) && !is_nan(a));
    };
  });
  Ints order(length);
  for (int64_t row = 0; row * kept < result.count(); ++row) {
    const int64_t base = row * length;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
      return descending ? precedes(x, base + j, base + i) : precedes(x, base + i, base + j);
    });
    std::copy_n(order.begin(), kept, &result.elements<int64_t>()[row * kept]);
  }
  return result;
}

Tensor pool(const Tensor& x, const op::Pool& how, const Ints& sizes) {
  constexpr int64_t kMaxSequentialTaps = 32;
  if (needs_wide_accumulator(x, how.combine) && how.window.taps() > kMaxSequentialTaps) {
    return cast(pool(cast(x, DType::F64), how, sizes), x.dtype());
  }
  Tensor result = identities(how.combine, x.dtype(), sizes);
  const int64_t channels = sizes[3];
  with_type(x.dtype(), [&]<class T>(T) {
    for_each_tap_run(how.window, x.sizes(), sizes, [&](int64_t out, int64_t in, int64_t count, int64_t) {
      for (int64_t i = 0; i < count; ++i) {
        const T* from = x.elements<T>().data() + (in + i * how.window.stride[1]) * channels;
        T* to = result.elements<T>().data() + (out + i) * channels;
        for (int64_t c = 0; c < channels; ++c) to[c] = combined(how.combine, to[c], from[c]);
      }
    });
  });
  return result;
}

}  // namespace ingot::reference
