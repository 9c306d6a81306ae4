// Float products for processors whose adders work beside their multipliers.
//
// Winograd's inner product, (a0 + b1)(a1 + b0) = a0 b0 + a1 b1 + a0 a1 + b0 b1, makes two terms with one multiply
// and two additions. A third, plain term fills the other multiplier, so three terms take the time of two.
// The extra products belong to one row or one column, and are subtracted once. To keep the rounding near that of a
// plain sum, both operands are first scaled to about 1 by powers of two, and given mixed signs.
#pragma once

#include "kernels/product.h"
#include "kernels/reduce.h"

namespace ingot::kernels {

// A row is cut in three parts, and each step takes an element of each. So that a tile reads one stream, its rows lie
// as [chunks of `Lanes` steps][TileRows][part][Lanes]. Panels are [steps][part][vectors][lanes].
// `Mac` supplies mac(sums, a0, a1, a2, b0, b1, b2).
// Each step fetches `Lines` cache lines of the next panel.
template <class Mac, int Lanes, int TileRows, int Lines>
struct PairedSums {
  using A = float;
  using B = float;
  using Sum = float;
  using Sums = Vec<float, Lanes>;
  static constexpr int kLanes = Lanes;
  static constexpr int kDepth = 3;
  static constexpr int kBytesAhead = 64 * Lines;
  static constexpr int kChunk = TileRows * kDepth * Lanes;

  template <int Rows, int Vectors>
  INGOT_INLINE static void tile(const TileOperands<PairedSums>& in, float* out) {
    Sums sums[Rows][Vectors];
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i)
      sums[i / Vectors][i % Vectors] = load<Lanes>(in.initial + i % Vectors * Lanes);
    const float* chunk = in.a;
    const float* b = in.b;
    const char* ahead = in.ahead;
#pragma clang loop unroll(disable)
    for (int left = in.steps; left > 0; left -= Lanes, chunk += kChunk) {
      const float* next = chunk + kChunk;
#pragma clang loop unroll(disable)
      for (const float* a = chunk; a != chunk + least(left, Lanes); ++a) {
#pragma unroll
        for (int line = 0; line < Lines; ++line) __builtin_prefetch(ahead + 64 * line, 0, 2);
        __builtin_prefetch(next);
        Sums columns[kDepth][Vectors];
#pragma unroll
        for (int i = 0; i < kDepth * Vectors; ++i) columns[i / Vectors][i % Vectors] = load<Lanes>(b + i * Lanes);
#pragma unroll
        for (int row = 0; row < Rows; ++row) {
          const Sums x[] = {a[row * kDepth * Lanes], a[(row * kDepth + 1) * Lanes], a[(row * kDepth + 2) * Lanes]};
#pragma unroll
          for (int v = 0; v < Vectors; ++v) {
            sums[row][v] = Mac::mac(sums[row][v], x[0], x[1], x[2], columns[0][v], columns[1][v], columns[2][v]);
          }
        }
        b += kDepth * Vectors * Lanes;
        ahead += in.ahead_stride;
        next += kChunk / Lanes;
      }
    }
#pragma unroll
    for (int i = 0; i < Rows * Vectors; ++i) store(out + i * Lanes, sums[i / Vectors][i % Vectors]);
  }
};

// The weight at (k, column) is terms[k] * panels[k][column] * columns[column].
struct PairedScales {
  const float* terms;  // [3][steps, rounded up to whole vectors]
  const float* columns;
  const float* bias;
};

// Each part of a row has `Steps` terms, but for the last, which may be short.
template <class Dot, ProductPlan P, int Steps>
class PairedProduct {
  using Floats = typename Dot::Sums;
  static constexpr int kLanes = Dot::kLanes;
  static constexpr int kTerms = P.y.size * P.x.size * P.channels;
  static constexpr int kSteps = Steps;
  static constexpr int kPart = ceil_div(kSteps, kLanes) * kLanes;
  static constexpr int kRowSize = 3 * kPart;
  static constexpr int kWidth = P.vectors * kLanes;

  // A row's sums times `scale`, plus `offset`, are its true sums. A scale of 0 selects the direct fallback.
  struct RowScale {
    float scale;
    float offset;
  };

 public:
  // `scratch` holds a block of scaled rows, their scales, and if staged a tile of patches.
  template <class Epilogue>
  INGOT_INLINE static void run(const Image<float>& in, const Panels<Dot>& b, const PairedScales& scales,
                               ProductShare share, uint8_t* scratch, const Epilogue& epilogue) {
    auto* const scaled = reinterpret_cast<float*>(scratch);
    auto* const row_scales = reinterpret_cast<RowScale*>(scaled + P.block * kRowSize);
    auto* const patches = reinterpret_cast<float*>(row_scales + P.block);
    for (int first = share.rows.begin; first < share.rows.end; first += P.block) {
      const Range rows{first, least(share.rows.end, first + P.block)};
      for (int row = rows.begin; row < rows.end; row += P.rows) {
        const Range few{row, least(rows.end, row + P.rows)};
        constexpr bool kStaged = P.staged != Staged::Nothing;
        if constexpr (kStaged) stage_patches<P, PlainStaging<FloatDot>>(in, few, patches, kTerms);
        scale_rows(kStaged ? patches : in.at(0, 0, row), kStaged ? kTerms : in.pixel_pitch, few.end - row, scales.terms,
                   scaled + (row - first) * kRowSize, row_scales + (row - first));
      }
      multiply_block<Dot, P>(scaled, kRowSize, rows, b, share.panels,
                             [&]<int N>(Vec<float, N> sums, int row, int column, int count) INGOT_LAMBDA {
                               const RowScale own = row_scales[row - first];
                               sums = (sums * own.scale + own.offset) * load<N>(scales.columns + column, count);
                               if (__builtin_expect(own.scale == 0, 0)) {
                                 float plain[greatest(N, kLanes)];
                                 multiply_plainly(scaled, row - first, b.data, scales.columns, column, count, plain);
                                 sums = load<N>(plain);
                               }
                               epilogue(sums + load<N>(scales.bias + column, count), row, column, count);
                             });
    }
  }

 private:
  // Within a tile, of the chunk that starts at step k.
  static constexpr ptrdiff_t place(int row, int part, int k) { return k * 3 * P.rows + (row * 3 + part) * kLanes; }

  // Two passes over all the rows, so that one row's horizontal sums overlap with the next row's work.
  [[gnu::noinline]] static void scale_rows(const float* source, int pitch, int rows, const float* __restrict terms,
                                           float* __restrict target, RowScale* __restrict row_scales) {
#pragma clang loop unroll(disable)
    for (int row = 0; row < rows; ++row, source += pitch) {
      Floats squares[3] = {};
      Floats pairs{};
      const auto take = [&](int k, int count, int last_count) INGOT_LAMBDA {
        Floats x[3];
#pragma unroll
        for (int part = 0; part < 3; ++part) {
          const int lanes = part == 2 ? last_count : count;
          x[part] =
              lanes > 0 ? load<kLanes>(source + part * kSteps + k, lanes) * load<kLanes>(terms + part * kPart + k) : 0;
          store(target + place(row, part, k), x[part]);
          squares[part] += x[part] * x[part];
        }
        pairs += x[0] * x[1];
      };
      constexpr int kLastPart = kTerms - 2 * kSteps;
      constexpr int kWhole = kLastPart / kLanes * kLanes;
#pragma clang loop unroll(disable)
      for (int k = 0; k < kWhole; k += kLanes) take(k, kLanes, kLanes);
#pragma unroll
      for (int k = kWhole; k < kSteps; k += kLanes) take(k, least(kLanes, kSteps - k), kLastPart - k);
      const Floats lane_squares = squares[0] + squares[1] + squares[2];
      const float total = combine_lanes<Combine::Sum>(lane_squares)[0];
      // The rounding error of an outlier would reach every column, even one whose weight for it is zero.
      row_scales[row] = {is_dominated_by_few_lanes(lane_squares) ? 0 : total, combine_lanes<Combine::Sum>(pairs)[0]};
    }
#pragma clang loop unroll(disable) vectorize(disable)
    for (int row = 0; row < rows; ++row) {
      const auto [squares, pairs] = row_scales[row];
      if (!(squares > 1e-24F && squares < 1e24F)) {
        row_scales[row] = {0, 0};
        continue;
      }
      // Half the mean square's exponent gives a power of two near the root mean square. Where paired terms move
      // together, their products would swamp the true sum, and shrink faster than it.
      constexpr float kPairsWeight = 2.0F / (1 << (31 - __builtin_clz(kTerms)) / 2);
      const float square = __builtin_fmaxf(squares * (2.0F / kTerms), __builtin_fabsf(pairs) * kPairsWeight);
      constexpr uint32_t kOne = 127U << 23;
      const uint32_t size = (__builtin_bit_cast(uint32_t, square) + kOne) >> 24 << 23;
      const auto shrink = __builtin_bit_cast(float, 2 * kOne - size);
      row_scales[row] = {__builtin_bit_cast(float, size), -pairs * shrink};
#pragma clang loop unroll(disable)
      for (int k = 0; k < kSteps; k += kLanes) {
#pragma unroll
        for (int part = 0; part < 3; ++part)
          store(target + place(row, part, k), load<kLanes>(target + place(row, part, k)) * shrink);
      }
    }
  }

  // The same products as a plain float32 sum makes, for outliers, infinities, NaN, zeros and the ends of the range.
  [[gnu::noinline]] static void multiply_plainly(const float* scaled, int row, const float* panels,
                                                 const float* column_scales, int first, int count, float* out) {
    const float* tile = scaled + row / P.rows * P.rows * kRowSize;
    for (int column = first; column < first + count; column += kLanes, out += kLanes) {
      const float* b = panels + size_t{3 * kSteps * kWidth} * (column / kWidth) + column % kWidth;
      const Floats scale = load<kLanes>(column_scales + column);
      Floats sums[3] = {};
      for (int k = 0; k < kSteps; ++k) {
#pragma unroll
        for (int part = 0; part < 3; ++part, b += kWidth)
          sums[part] += tile[place(row % P.rows, part, k / kLanes * kLanes) + k % kLanes] * (load<kLanes>(b) * scale);
      }
      store(out, sums[0] + sums[1] + sums[2]);
    }
  }
};

}  // namespace ingot::kernels
