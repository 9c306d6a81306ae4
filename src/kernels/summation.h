// Float sums whose error does not grow with the term count.
#pragma once

#include "kernels/elementwise.h"

namespace ingot::kernels {

// Keeps the rounding error of each addition in a second accumulator (Knuth's TwoSum).
template <class T, int N>
class CompensatedSum {
 public:
  INGOT_INLINE void add(Vec<T, N> term) {
    const Vec<T, N> next = sum_ + term;
    const Vec<T, N> added = next - sum_;
    error_ += (sum_ - (next - added)) + (term - added);
    sum_ = next;
  }

  // An infinite sum has a NaN error term, which is dropped.
  INGOT_INLINE Vec<T, N> get_sum() const { return is_less(abs(error_), splat<N>(highest<T>())) ? sum_ + error_ : sum_; }

 private:
  Vec<T, N> sum_{};
  Vec<T, N> error_{};
};

// The longest run of terms that a reduction adds without compensation.
constexpr int kMaxSequentialTerms = 16;

// Moves a plain accumulator into a CompensatedSum after every kMaxSequentialTerms terms.
template <class T, int N>
class BlockedSum {
 public:
  // Call after each addition to `accumulator`.
  INGOT_INLINE void count_term(Vec<T, N>& accumulator) {
    if (--remaining_terms_ != 0) return;
    remaining_terms_ = kMaxSequentialTerms;
    blocks_.add(accumulator);
    accumulator = T(0);
  }

  INGOT_INLINE Vec<T, N> finish_sum(Vec<T, N> accumulator) {
    blocks_.add(accumulator);
    return blocks_.get_sum();
  }

 private:
  CompensatedSum<T, N> blocks_;
  int remaining_terms_ = kMaxSequentialTerms;
};

// A float GEMM microkernel for a large K: runs `Dot` on blocks of K and adds the partial results with compensation.
template <class Dot>
struct BlockedSumDot : Dot {
  using Sum = typename Dot::Sum;

  template <int Rows, int Vectors>
  INGOT_INLINE static void tile(const TileOperands<BlockedSumDot>& in, Sum* out) {
    constexpr int kBlockIterations = 512;
    constexpr int kLanes = Dot::kLanes;
    static constexpr Sum kZeros[Vectors * kLanes] = {};
    CompensatedSum<Sum, kLanes> totals[Rows * Vectors];
    TileOperands<Dot> block{in.a, in.a_pitch, in.b, 0, in.initial, in.ahead, in.ahead_stride};
    int remaining = in.steps;
#pragma clang loop unroll(disable)
    do {
      block.steps = least(remaining, kBlockIterations);
      Dot::template tile<Rows, Vectors>(block, out);
#pragma clang loop unroll(disable)
      for (int i = 0; i < Rows * Vectors; ++i) totals[i].add(load<kLanes>(out + i * kLanes));
      block.a += kBlockIterations * Dot::kDepth;
      block.b += kBlockIterations * Vectors * kLanes * Dot::kDepth;
      block.ahead += kBlockIterations * in.ahead_stride;
      block.initial = kZeros;
      remaining -= kBlockIterations;
    } while (remaining > 0);
#pragma clang loop unroll(disable)
    for (int i = 0; i < Rows * Vectors; ++i) store(out + i * kLanes, totals[i].get_sum());
  }
};

}  // namespace ingot::kernels
