// Odd float functions that level off, as short polynomials whose coefficients each lane picks from registers.
#pragma once

#include "kernels/elementwise.h"

namespace ingot::kernels {

// Piece i covers x / Function::kStep from i - 1/2 to i + 1/2. Past the last, the function is 1 to float's precision.
template <class Function>
struct Pieces {
  static constexpr int kCount = 32;
  static constexpr auto& kNodes = Function::kNodes;
  static constexpr int kTerms = sizeof kNodes / sizeof kNodes[0];
  alignas(64) float terms[kTerms][kCount] = {};

  // Interpolates at the function's nodes, which are Chebyshev's.
  constexpr Pieces() {
    for (int piece = 0; piece < kCount; ++piece) {
      double c[kTerms];
      for (int i = 0; i < kTerms; ++i) c[i] = Function::at((piece + kNodes[i]) * Function::kStep);
      // Divided differences, and then Newton's form multiplied out.
      for (int order = 1; order < kTerms; ++order) {
        for (int i = kTerms - 1; i >= order; --i) c[i] = (c[i] - c[i - 1]) / (kNodes[i] - kNodes[i - order]);
      }
      for (int node = kTerms - 2; node >= 0; --node) {
        for (int i = node; i + 1 < kTerms; ++i) c[i] -= kNodes[node] * c[i + 1];
      }
      for (int i = 0; i < kTerms; ++i) terms[i][piece] = static_cast<float>(c[i]);
    }
    terms[0][0] = 0;  // Exactly, so that the relative error stays small near zero.
  }
};

template <class Function, class Set = Isa, int N>
INGOT_INLINE Vec<float, N> piecewise(Vec<float, N> x) {
  using Table = Pieces<Function>;
  static constexpr Table kTable;
  const Vec<float, N> place = min(abs(x) * float(1 / Function::kStep), splat<N>(Table::kCount - 0.75F));
  const Vec<int32_t, N> piece = Set::round_to_int(place);
  const Vec<float, N> offset = Set::template fraction<true>(place);
  Vec<float, N> sum = Set::pick_of_32(kTable.terms[Table::kTerms - 1], piece);
#pragma unroll
  for (int i = Table::kTerms - 2; i >= 0; --i) sum = sum * offset + Set::pick_of_32(kTable.terms[i], piece);
  return copy_sign(sum, x);
}

// The sum of first * ratio(1) * ... * ratio(n), from n = 0 until the terms no longer count.
template <class Ratio>
constexpr double sum_of_terms(double first, const Ratio& ratio) {
  double sum = first;
  for (int n = 1; sum + (first *= ratio(n)) != sum; ++n) sum += first;
  return sum;
}

constexpr double exact_exp(double x) {
  return sum_of_terms(1, [x](int n) { return x / n; });
}

constexpr double kErfSlope = 1.12837916709551257390;  // 2 / sqrt(pi)

struct ErfCurve {
  static constexpr double kStep = 0.13;
  static constexpr double kNodes[] = {0, -0.29389263, 0.29389263, -0.47552826, 0.47552826};
  static constexpr double at(double x) {
    return kErfSlope * sum_of_terms(x, [x](int n) { return 2 * x * x / (2 * n + 1); }) / exact_exp(x * x);
  }
};

struct TanhCurve {
  static constexpr double kStep = 0.295;
  static constexpr double kNodes[] = {-0.12940952, 0.12940952, -0.35355339, 0.35355339, -0.48296291, 0.48296291};
  static constexpr double at(double x) { return 1 - 2 / (exact_exp(2 * x) + 1); }
};

}  // namespace ingot::kernels
