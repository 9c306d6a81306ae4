#include "graph/evaluate_parts.h"

namespace ingot::reference {
namespace {

template <class T>
struct Rows {
  T* data;
  int64_t stride;
  T* operator[](int64_t row) const { return data + row * stride; }
};

// c[m, n] += a[m, k] b[k, n], adding each element's terms in order.
template <class T>
void multiply_add(Rows<T> a, Rows<T> b, Rows<T> c, int64_t m, int64_t k, int64_t n) {
  int64_t p = 0;
  for (; p + 4 <= k; p += 4) {
    const Rows<T> y{b[p], b.stride};
    for (int64_t i = 0; i < m; ++i) {
      const std::array x{a[i][p], a[i][p + 1], a[i][p + 2], a[i][p + 3]};
      T* __restrict sum = c[i];
      for (int64_t j = 0; j < n; ++j) {
        sum[j] = sum[j] + x[0] * y[0][j] + x[1] * y[1][j] + x[2] * y[2][j] + x[3] * y[3][j];
      }
    }
  }
  for (; p < k; ++p) {
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t j = 0; j < n; ++j) c[i][j] += a[i][p] * b[p][j];
    }
  }
}

// The same, but a long float32 sum is split in halves, so that its error grows only with the logarithm of k.
template <class T>
void multiply_add_pairwise(Rows<T> a, Rows<T> b, Rows<T> c, int64_t m, int64_t k, int64_t n) {
  constexpr int64_t kMaxSequentialTerms = 64;
  if (!std::is_same_v<T, float> || k <= kMaxSequentialTerms) return multiply_add(a, b, c, m, k, n);
  for (const auto& [first, count] : {std::pair{int64_t{0}, k / 2}, {k / 2, k - k / 2}}) {
    std::vector<T> half(m * n);
    multiply_add_pairwise<T>({a.data + first, a.stride}, {b[first], b.stride}, {half.data(), n}, m, count, n);
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t j = 0; j < n; ++j) c[i][j] += half[i * n + j];
    }
  }
}

// I32: x less its zero points, which repeat along the last axis.
Tensor centred(const Tensor& x, const Tensor& zeros) {
  Ints aligned(x.rank(), 1);
  aligned.back() = zeros.count();
  const std::array operands{cast(x, DType::I32), broadcast(zeros.viewed_as(DType::I32, aligned), x.sizes())};
  return map(Fn::Sub, operands, DType::I32);
}

// Calls `product(a, b, result)` with pointers to one element type.
template <class Product>
Tensor with_factors(Tensors operands, const Ints& sizes, Product product) {
  const bool integer = !is_float(operands[0].dtype());
  const Tensor a = integer ? centred(operands[0], operands[2]) : operands[0];
  const Tensor b = integer ? centred(operands[1], operands[3]) : operands[1];
  Tensor result(a.dtype(), sizes);
  const auto run = [&]<class T>(T) {
    product(a.elements<T>().data(), b.elements<T>().data(), result.elements<T>().data());
  };
  if (integer) {
    run(uint32_t{});
  } else if (a.dtype() == DType::F32) {
    run(float{});
  } else {
    run(double{});
  }
  return result;
}

}  // namespace

Tensor matmul(Tensors operands, const Ints& sizes) {
  const int64_t k = operands[0].sizes().back();
  const int64_t m = sizes[sizes.size() - 2];
  const int64_t n = sizes.back();
  const int64_t batches = count_of(std::span(sizes).first(sizes.size() - 2));
  const int64_t b_step = operands[1].rank() > 2 ? k * n : 0;
  constexpr int64_t kRowsInCache = 16;
  return with_factors(operands, sizes, [&]<class T>(T* a, T* b, T* c) {
    for (int64_t batch = 0; batch < batches; ++batch) {
      for (int64_t i = 0; i < m; i += kRowsInCache) {
        const int64_t row = batch * m + i;
        multiply_add_pairwise<T>({a + row * k, k}, {b + batch * b_step, n}, {c + row * n, n},
                                 std::min(kRowsInCache, m - i), k, n);
      }
    }
  });
}

Tensor conv(Tensors operands, const op::Conv& how, const Ints& sizes) {
  // Taps are added in sequence, so a large float32 window accumulates in float64.
  constexpr int64_t kMaxSequentialTaps = 128;
  if (operands[0].dtype() == DType::F32 && how.window.taps() > kMaxSequentialTaps) {
    return cast(conv(std::array{cast(operands[0], DType::F64), cast(operands[1], DType::F64)}, how, sizes), DType::F32);
  }
  const Ints& input = operands[0].sizes();
  const int64_t channels = input[3];
  const int64_t filters = sizes[3];
  const int64_t k = channels / how.groups;
  const int64_t n = filters / how.groups;
  return with_factors(operands, sizes, [&]<class T>(T* x, T* weights, T* y) {
    for_each_tap_run(how.window, input, sizes, [&](int64_t out, int64_t in, int64_t count, int64_t tap) {
      for (int64_t group = 0; group < how.groups; ++group) {
        multiply_add_pairwise<T>({x + in * channels + group * k, channels * how.window.stride[1]},
                                 {weights + tap * k * filters + group * n, filters},
                                 {y + out * filters + group * n, filters}, count, k, n);
      }
    });
  });
}

}  // namespace ingot::reference
