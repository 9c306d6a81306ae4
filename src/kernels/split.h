// Float products on a unit that multiplies only bfloat16.
//
// Each float is the exact sum of three bfloat16. Six of the nine products of parts leave out less than float32's own
// rounding. Three would be twice as quick, but put the outputs of real models 8e-5 off, too near the promised 1e-4.
// The unit flushes denormals, and an infinity's parts are NaN, so rows near the ends of the range go the plain way.
#pragma once

#include "kernels/matrix_unit.h"
#include "kernels/reduce.h"

namespace ingot::kernels {

// Terms k and k + 16 of a step share an element, the first in its low half.
// P.staged says whether the floats are gathered before they are split.
template <class Dot, ProductPlan P>
class SplitProduct {
  static constexpr int kLanes = Dot::kLanes;
  static constexpr int kTerms = P.y.size * P.x.size * P.channels;
  static constexpr int kParts = 3;
  static constexpr int kStepTerms = 2 * kLanes;
  static constexpr int kSteps = ceil_div(kTerms, kStepTerms);
  static constexpr uint32_t kHighHalf = 0xFFFF0000;
  using Floats = Vec<float, kLanes>;
  using Pairs = Vec<uint32_t, kLanes>;

  static constexpr ProductPlan kSplitPlan = [] {
    ProductPlan plan = P;
    plan.staged = Staged::Patches;
    return plan;
  }();

 public:
  // `scratch` holds a block of split rows, a flag for each, and if staged the patches of one unit's rows.
  template <class Epilogue>
  INGOT_INLINE static void run(const Image<float>& in, const Panels<Dot>& b, ProductShare share, uint8_t* scratch,
                               const Epilogue& epilogue) {
    auto* const parts = reinterpret_cast<uint32_t*>(scratch);
    auto* const extreme = reinterpret_cast<Flag*>(parts + P.block * P.pitch);
    auto* const patches = reinterpret_cast<float*>(extreme + P.block);
    for (int first = share.rows.begin; first < share.rows.end; first += P.block) {
      const Range rows{first, least(share.rows.end, first + P.block)};
      for (int row = rows.begin; row < rows.end; row += Dot::kUnitRows) {
        const Range few{row, least(rows.end, row + Dot::kUnitRows)};
        split_rows(terms_of(in, few, patches), P.staged == Staged::Nothing ? in.pixel_pitch : kTerms, few.end - row,
                   parts + (row - first) * P.pitch, extreme + (row - first));
      }
      const auto checked = [&]<int N>(Vec<float, N> sums, int row, int column, int count) INGOT_LAMBDA {
        if (__builtin_expect(extreme[row - first], 0)) {
          float plain[greatest(N, kLanes)];
          multiply_plainly(in, row, patches, b.data, b.initial, column, count, plain);
          sums = load<N>(plain);
        }
        epilogue(sums, row, column, count);
      };
      multiply_block<Dot, kSplitPlan>(parts, P.pitch, rows, b, share.panels, checked);
    }
  }

 private:
  INGOT_INLINE static const float* terms_of(const Image<float>& in, Range rows, float* patches) {
    if constexpr (P.staged == Staged::Nothing) return in.at(0, 0, rows.begin);
    stage_patches<P, PlainStaging<FloatDot>>(in, rows, patches, kTerms);
    return patches;
  }

  INGOT_INLINE static Pairs nearest_bfloat16(Floats x) { return (bitcast<uint32_t>(x) + 0x8000) & kHighHalf; }

  [[gnu::noinline]] static void split_rows(const float* source, int pitch, int rows, uint32_t* __restrict target,
                                           Flag* __restrict extreme) {
#pragma clang loop unroll(disable)
    for (int row = 0; row < rows; ++row, source += pitch) {
      uint32_t* place = target + row * P.pitch;
      Floats squares[2] = {};
      for_lanes<kStepTerms, kTerms>(0, kTerms, [&](auto /*lanes*/, int k, int count) INGOT_LAMBDA {
        Floats x = load<kLanes>(source + k, least(count, kLanes));
        Floats y = count > kLanes ? load<kLanes>(source + k + kLanes, count - kLanes) : Floats{};
        squares[0] += x * x;
        squares[1] += y * y;
#pragma unroll
        for (int part = 0; part < kParts; ++part, place += kLanes) {
          const bool is_last = part + 1 == kParts;  // What is left by then is a bfloat16.
          const Pairs low = is_last ? bitcast<uint32_t>(x) : nearest_bfloat16(x);
          const Pairs high = is_last ? bitcast<uint32_t>(y) & kHighHalf : nearest_bfloat16(y);
          store(place, low >> 16 | high);
          x -= bitcast<float>(low);
          y -= bitcast<float>(high);
        }
      });
      const float sum = combine_lanes<Combine::Sum>(squares[0] + squares[1])[0];
      extreme[row] = !(sum > 1e-24F && sum < 1e24F) && !is_zero(source);
    }
  }

  static bool is_zero(const float* terms) {
    bool any = false;
    for (int k = 0; k < kTerms; ++k) any |= terms[k] != 0;
    return !any;
  }

  [[gnu::cold, gnu::noinline]] static void multiply_plainly(const Image<float> in, int row, float* patch,
                                                            const uint32_t* panels, const float* bias, int first,
                                                            int count, float* out) {
    const float* terms = terms_of(in, {row, row + 1}, patch);
    for (int column = first; column < first + count; column += kLanes, out += kLanes) {
      const size_t vector = column / kLanes;
      Floats sums = load<kLanes>(bias + column);
      for (int k = 0; k < kTerms; ++k) {
        const size_t block = (vector / P.vectors * kSteps + k / kStepTerms) * P.vectors + vector % P.vectors;
        const auto part = [&](int index) INGOT_LAMBDA {
          const Pairs pairs = load<kLanes>(panels + ((block * kParts + index) * kLanes + k % kLanes) * kLanes);
          return bitcast<float>(k % kStepTerms < kLanes ? pairs << 16 : pairs & kHighHalf);
        };
        sums += terms[k] * (part(0) + (part(1) + part(2)));
      }
      store(out, sums);
    }
  }
};

}  // namespace ingot::kernels
