// 3x3 convolution of stride 1 by Winograd's method, with up to four times fewer multiplies. Bytes are transformed to
// 16-bit integers, and their sums are exact.
#pragma once

#include "kernels/product.h"
#include "kernels/reduce.h"

namespace ingot::kernels {

// Makes 2 or 4 results from 4 or 6 inputs, by evaluating at 0, +-1 or at 0, +-near, +-far, and at infinity.
// The compiler transforms the weights for the same points. Integer weights are scaled to be whole, so the results are
// kScale times too large; for 4 results, those at infinity carry only half of that, to fit in 16 bits.
template <int Results, class T>
struct WinogradLine {
  static constexpr int kPoints = Results + 2;
  static constexpr int kScale = Results == 2 ? 2 : 24;
  static constexpr T kNear = is_float<T> ? 0.75 : 1;
  static constexpr T kFar = 2 * kNear;
  static constexpr T kNearSquared = kNear * kNear;
  static constexpr T kFarSquared = kFar * kFar;

  // In place, on every `step`th vector.
  template <class V>
  INGOT_INLINE static void to_points(V* d, int step) {
    V x[kPoints];
#pragma unroll
    for (int i = 0; i < kPoints; ++i) x[i] = d[i * step];
    if constexpr (Results == 2) {
      d[0] = x[2] - x[0];
      d[step] = x[2] + x[1];
      d[2 * step] = x[2] - x[1];
      d[3 * step] = x[3] - x[1];
    } else {
      const V near_even = x[4] - kFarSquared * x[2];
      const V near_odd = x[3] - kFarSquared * x[1];
      const V far_even = x[4] - kNearSquared * x[2];
      const V far_odd = x[3] - kNearSquared * x[1];
      d[0] = far_even - kFarSquared * (x[2] - kNearSquared * x[0]);
      d[step] = near_even + kNear * near_odd;
      d[2 * step] = near_even - kNear * near_odd;
      d[3 * step] = far_even + kFar * far_odd;
      d[4 * step] = far_even - kFar * far_odd;
      d[5 * step] = (x[5] - kNearSquared * x[3]) - kFarSquared * far_odd;
    }
  }

  // The results take the first places.
  template <class V>
  INGOT_INLINE static void to_results(V* m, int step) {
    const V near_sum = m[step] + m[2 * step];
    const V near_difference = m[step] - m[2 * step];
    if constexpr (Results == 2) {
      m[0] += near_sum;
      m[step] = near_difference + m[3 * step];
    } else {
      const V far_sum = m[3 * step] + m[4 * step];
      const V far_difference = m[3 * step] - m[4 * step];
      m[0] += near_sum + far_sum;
      m[step] = kNear * near_difference + kFar * far_difference;
      m[2 * step] = kNearSquared * near_sum + kFarSquared * far_sum;
      m[3 * step] = T(kNearSquared * kNear) * near_difference +
                    (T(kFarSquared * kFar) * far_difference + T(is_float<T> ? 1 : 2) * m[5 * step]);
    }
  }
};

// A patch is `height` x `width` results. For each point, the patches of a block are the rows of one product.
struct WinogradPlan {
  int height;
  int width;
  int pad_top;
  int pad_left;
  int channels;
  ProductPlan product;  // Its `pitch` is the channels, rounded up to whole vectors.

  constexpr int points() const { return (height + 2) * (width + 2); }
};

static_assert(has_no_padding<WinogradPlan>);

template <class Dot>
struct WinogradWeights {
  const typename Dot::B* points;  // [panels][points][steps][columns of a panel][depth]
  const typename Dot::Sum* initial;
  const float* plain;  // For floats: [panels][3][3][channels][kPlainWidth].
};

template <class Dot, WinogradPlan P>
class Winograd {
  using A = typename Dot::A;
  using Sum = typename Dot::Sum;
  using Sums = typename Dot::Sums;
  static constexpr int kDown = P.height + 2;
  static constexpr int kAcross = P.width + 2;
  static constexpr int kLanes = Dot::kLanes;
  static constexpr int kInputLanes = kLanes * Dot::kDepth;
  static constexpr int kSteps = ceil_div(P.channels, Dot::kDepth);
  static constexpr int kPanelWidth = P.product.vectors * kLanes;
  static constexpr int kPointSize = kSteps * Dot::kDepth * kPanelWidth;
  static constexpr int kPlainWidth = least(8, ceil_div(P.product.columns, kLanes)) * kLanes;
  // The extra vector keeps the points from falling in the same cache sets.
  static constexpr int kInputPitch = P.product.block * P.product.pitch + kInputLanes;
  static constexpr int kSumPitch = P.product.block * kPanelWidth + kLanes;

  static constexpr Sum kMaxEnergyRatio = P.height * P.width * 32 * 32;

  struct Patch {
    int image;
    int y;
    int x;
  };

  // Sums of squares over the output channels of one patch and panel. Every float result carries rounding error in
  // proportion to the whole patch, including inputs outside its own window.
  struct PatchEnergy {
    Sums total{};
    Sums smallest{};  // Of the smallest result in each channel: a lower bound for the energy of any pixel.

    // False if the pixel's RMS is below 1/32 of the patch's, or if the patch holds huge or non-finite values.
    INGOT_INLINE bool is_accurate_for(Sum pixel_energy) const {
      const Sum patch_energy = combine_lanes<Combine::Sum>(total)[0];
      return patch_energy <= kMaxEnergyRatio * pixel_energy && patch_energy < highest<Sum>();
    }
  };

 public:
  // `scratch` holds a row of zero sums, a pixel of padding, a block of inputs for each point, and one of sums for each.
  template <class T, class Epilogue>
  INGOT_INLINE static void run(const Image<T>& in, const WinogradWeights<Dot>& weights, ProductShare share,
                               uint8_t* scratch, const Epilogue& epilogue) {
    auto* const zeros = reinterpret_cast<Sum*>(scratch);
    auto* const padding = reinterpret_cast<T*>(zeros + kPanelWidth);
    A* const inputs = reinterpret_cast<A*>(padding) + P.product.pitch;
    auto* const sums = reinterpret_cast<Sum*>(inputs + P.points() * kInputPitch);
    for (int i = 0; i < kPanelWidth; i += kLanes) store(zeros + i, Sums{});
    for (int i = 0; i < P.product.pitch; i += kInputLanes) store(padding + i, splat<kInputLanes>(in.padding));
    for (int first = share.rows.begin; first < share.rows.end; first += P.product.block) {
      const int patches = least(P.product.block, share.rows.end - first);
      bool has_outliers[P.product.block];
      for (int i = 0; i < patches; ++i) {
        has_outliers[i] = transform_input(in, patch_of(in, first + i), padding, inputs + i * P.product.pitch);
      }
      for (int panel = share.panels.begin; panel < share.panels.end; ++panel) {
        multiply(inputs, patches, weights.points + size_t{P.points() * kPointSize} * panel, zeros, sums);
        for (int i = 0; i < patches; ++i) {
          finish(in, weights, patch_of(in, first + i), has_outliers[i], panel * kPanelWidth, sums + i * kPanelWidth,
                 epilogue);
        }
      }
    }
  }

 private:
  template <class T>
  INGOT_INLINE static Patch patch_of(const Image<T>& in, unsigned index) {
    const unsigned across = ceil_div(in.out_width, P.width);
    const unsigned down = ceil_div(in.out_height, P.height);
    return {static_cast<int>(index / across / down), static_cast<int>(index / across % down) * P.height,
            static_cast<int>(index % across) * P.width};
  }

  template <class T>
  INGOT_INLINE static const T* pixel_at(const Image<T>& in, Patch patch, int i, int j, const T* outside) {
    const unsigned y = patch.y + i - P.pad_top;
    const unsigned x = patch.x + j - P.pad_left;
    const bool inside = y < static_cast<unsigned>(in.height) && x < static_cast<unsigned>(in.width);
    return inside ? in.at(patch.image, y, x) : outside;
  }

  // Returns whether a few float channels are far larger than the others.
  template <class T>
  [[gnu::noinline]] static bool transform_input(const Image<T>& in, Patch patch, const T* padding,
                                                A* __restrict target) {
    const T* pixels[P.points()];
#pragma unroll
    for (int i = 0; i < P.points(); ++i) pixels[i] = pixel_at(in, patch, i / kAcross, i % kAcross, padding);
    Vec<A, kInputLanes> squares{};
    for_lanes<kInputLanes, P.channels>(0, P.channels, [&](auto /*lanes*/, int channel, int count) INGOT_LAMBDA {
      Vec<A, kInputLanes> d[P.points()];
#pragma unroll
      for (int x = 0; x < kAcross; ++x) {
#pragma unroll
        for (int i = x; i < P.points(); i += kAcross) d[i] = convert<A>(load<kInputLanes>(pixels[i] + channel, count));
        WinogradLine<P.height, A>::to_points(d + x, kAcross);
      }
#pragma unroll
      for (int y = 0; y < kDown; ++y) {
        WinogradLine<P.width, A>::to_points(d + y * kAcross, 1);
#pragma unroll
        for (int i = y * kAcross; i < (y + 1) * kAcross; ++i) store(target + i * kInputPitch + channel, d[i]);
      }
      // Together these points depend on every input but the corners, whose error reaches no other result.
#pragma unroll
      for (constexpr int kPoints[] = {1, kAcross, kAcross + 1, 2 * kAcross - 1, P.points() - kAcross + 1};
           const int i : kPoints) {
        squares += d[i] * d[i];
      }
    });
    if constexpr (is_float<A>) return is_dominated_by_few_lanes(squares);
    return false;
  }

  [[gnu::noinline]] static void multiply(const A* inputs, int patches, const typename Dot::B* b, const Sum* zeros,
                                         Sum* sums) {
    constexpr int kRows = P.product.rows;
    const int stride = ceil_div(kPanelWidth * sizeof(Sum), ceil_div(patches, kRows));
    for (int point = 0; point < P.points(); ++point, b += kPointSize) {
      TileOperands<Dot> operands{inputs + point * kInputPitch,
                                 P.product.pitch,
                                 b,
                                 kSteps,
                                 zeros,
                                 reinterpret_cast<const char*>(b + kPointSize),
                                 stride};
      for (int row = 0; row < patches; row += kRows) {
        any_tile<Dot, P.product>(operands, least(kRows, patches - row), sums + point * kSumPitch + row * kPanelWidth);
        operands.a += kRows * P.product.pitch;
        operands.ahead += kSteps * stride;
      }
    }
  }

  // The results of one patch in the panel that begins at column `start`.
  template <class T, class Epilogue>
  INGOT_INLINE static void finish(const Image<T>& in, const WinogradWeights<Dot>& weights, Patch patch,
                                  bool has_outliers, int start, const Sum* sums, const Epilogue& epilogue) {
    constexpr int kRest = P.product.columns % kPanelWidth;
    const int columns = least(kPanelWidth, P.product.columns - start);
    alignas(Sums) Sum results[(P.height * P.width + 1) * kPanelWidth];
    PatchEnergy energy;
    for (int i = 0; i < columns; i += kLanes) {
      transform_sums(sums + i, weights.initial + start + i, results + i, energy);
    }
    if constexpr (is_float<Sum>) {
      if (has_outliers || !energy.is_accurate_for(combine_lanes<Combine::Sum>(energy.smallest)[0])) {
        recompute_inaccurate_results(in, patch, has_outliers, weights, start, columns, energy, results);
      }
    }
    const auto finish_pixels = [&]<int Count>(Constant<Count>) INGOT_LAMBDA {
      for (int y = 0; y < least(P.height, in.out_height - patch.y); ++y) {
        const int row = (patch.image * in.out_height + patch.y + y) * in.out_width + patch.x;
#pragma clang loop unroll(disable) vectorize(disable)
        for (int x = 0; x < least(P.width, in.out_width - patch.x); ++x) {
          for_lanes<P.product.lanes, Count>(0, Count, [&]<int N>(Constant<N>, int column, int count) INGOT_LAMBDA {
            epilogue(load<N>(results + (y * P.width + x) * kPanelWidth + column), row + x, start + column, count);
          });
        }
      }
    };
    if (kRest == 0 || columns == kPanelWidth) return finish_pixels(Constant<kPanelWidth>{});
    finish_pixels(Constant<kRest>{});
  }

  // Undoes the weights' scale in wrapping arithmetic. Its odd part has an inverse, and the compiler has checked that
  // the result leaves room for the rest.
  INGOT_INLINE static Sums unscaled(Sums x) {
    if constexpr (is_float<Sum>) {
      return x;
    } else {
      constexpr int kScale = WinogradLine<P.height, Sum>::kScale * WinogradLine<P.width, Sum>::kScale;
      constexpr uint32_t kThird = 0xAAAAAAAB;
      constexpr uint32_t kInverse = (P.height == 4 ? kThird : 1) * (P.width == 4 ? kThird : 1);
      return x * static_cast<Sum>(kInverse) >> __builtin_ctz(kScale);
    }
  }

  [[gnu::noinline]] static void transform_sums(const Sum* sums, const Sum* initial, Sum* __restrict results,
                                               PatchEnergy& __restrict energy) {
    Sums m[P.points()];
#pragma unroll
    for (int x = 0; x < kAcross; ++x) {
#pragma unroll
      for (int i = x; i < P.points(); i += kAcross) m[i] = load<kLanes>(sums + i * kSumPitch);
      WinogradLine<P.height, Sum>::to_results(m + x, kAcross);
    }
    // An interior point depends on all inputs but the border's, so it shows large terms that cancel in every result.
    const Sums interior = load<kLanes>(sums + (kAcross + 1) * kSumPitch);
    Sums total = interior * interior;
    Sums smallest = highest<Sum>();
#pragma unroll
    for (int y = 0; y < P.height; ++y) {
      WinogradLine<P.width, Sum>::to_results(m + y * kAcross, 1);
#pragma unroll
      for (int x = 0; x < P.width; ++x) {
        const Sums result = unscaled(m[y * kAcross + x]) + load<kLanes>(initial);
        store(results + (y * P.width + x) * kPanelWidth, result);
        const Sums square = result * result;
        total += square;
        smallest = square < smallest ? square : smallest;
      }
    }
    if constexpr (is_float<Sum>) energy = {energy.total + total, energy.smallest + smallest};
  }

  // Replaces each pixel that `energy` shows to be inaccurate by its direct convolution. A single outlier also spoils
  // the output channels whose weight for it is near zero, so `has_outliers` compares each channel by itself too.
  [[gnu::noinline]] static void recompute_inaccurate_results(const Image<float>& in, Patch patch, bool has_outliers,
                                                             const WinogradWeights<Dot>& weights, int first_column,
                                                             int column_count, const PatchEnergy& energy,
                                                             float* results) {
    const auto load_squares = [&](int index) INGOT_LAMBDA {
      return load<kLanes>(results + index) * load<kLanes>(results + index);
    };
    const float channel_energy = combine_lanes<Combine::Sum>(energy.total)[0] / static_cast<float>(column_count);
    for (int y = 0; y < least(P.height, in.out_height - patch.y); ++y) {
#pragma clang loop unroll(disable)
      for (int x = 0; x < least(P.width, in.out_width - patch.x); ++x) {
        const int pixel = (y * P.width + x) * kPanelWidth;
        Sums squares{};
        for (int i = 0; i < column_count; i += kLanes) squares += load_squares(pixel + i);
        const bool is_accurate = energy.is_accurate_for(combine_lanes<Combine::Sum>(squares)[0]);
        for (int i = 0; i < column_count && (has_outliers || !is_accurate); i += kLanes) {
          if (is_accurate && __builtin_reduce_and(load_squares(pixel + i) * kMaxEnergyRatio >= channel_energy) != 0)
            continue;
          store(results + pixel + i,
                convolve_directly(in, {patch.image, patch.y + y, patch.x + x}, weights, first_column + i));
        }
      }
    }
  }

  // One vector of output channels of the first pixel of `patch`.
  [[gnu::noinline]] static Sums convolve_directly(const Image<float>& in, Patch patch,
                                                  const WinogradWeights<Dot>& weights, int column) {
    constexpr int kAccumulatorCount = P.channels % 4 == 0 ? 4 : 1;
    Sums sums[kAccumulatorCount] = {load<kLanes>(weights.initial + column)};
    for (int tap = 0; tap < 9; ++tap) {
      const float* pixel = pixel_at<float>(in, patch, tap / 3, tap % 3, nullptr);
      const float* plain =
          weights.plain + size_t{P.channels * kPlainWidth} * (column / kPlainWidth * 9 + tap) + column % kPlainWidth;
#pragma clang loop unroll(disable)
      for (int c = 0; pixel && c < P.channels; c += kAccumulatorCount) {
#pragma unroll
        for (int i = 0; i < kAccumulatorCount; ++i)
          sums[i] += pixel[c + i] * load<kLanes>(plain + (c + i) * kPlainWidth);
      }
    }
    for (int i = 1; i < kAccumulatorCount; ++i) sums[0] += sums[i];
    return sums[0];
  }
};

}  // namespace ingot::kernels
