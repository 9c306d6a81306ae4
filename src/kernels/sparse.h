// Convolution that skips the zeros of its input, which late layers of trained networks mostly hold after a ReLU.
// Each remaining step (a float, or four bytes) multiplies a row of weights straight from the nearest cache.
#pragma once

#include "kernels/product.h"

namespace ingot::kernels {

// Weights are finite, and lie as [panels][y.size][x.size][steps][panel_vectors][lanes][depth].
struct SparsePlan {
  Slide y;
  Slide x;
  int images;
  int steps;  // Of a pixel.
  int columns;
  int panel_vectors;  // A divisor of 8.
  int lanes;          // Of the epilogue.
  int limit;          // The most steps of the input, other than zeros, for which this is the quicker way.
};

static_assert(has_no_padding<SparsePlan>);

template <class Dot, SparsePlan P>
class SparseConvolution {
  using A = typename Dot::A;
  using B = typename Dot::B;
  using Sum = typename Dot::Sum;
  static constexpr int kLanes = Dot::kLanes;
  static constexpr int kVectors = 8;  // That are made together, from neighbouring panels.
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int kBlock = 64;  // Steps that share a mask.
  static constexpr int kBlocks = ceil_div(P.steps, kBlock);
  static constexpr int kStepSize = P.panel_vectors * kLanes * Dot::kDepth;
  static constexpr size_t kPanelSize = size_t{P.y.size * P.x.size * P.steps} * kStepSize;

  static constexpr size_t place_of(int vector) {
    return vector / P.panel_vectors * kPanelSize + vector % P.panel_vectors * kLanes * Dot::kDepth;
  }

 public:
  // Does nothing and gives false if the input is too dense. All workers look at all of it, and so decide alike.
  // `scratch` holds a panel of sums for each result pixel, and then the masks of each input pixel and of all together.
  template <class Epilogue>
  INGOT_INLINE static bool run(const Image<A>& in, const B* weights, const Sum* bias, ProductShare share,
                               uint8_t* scratch, const Epilogue& epilogue) {
    auto* const sums = reinterpret_cast<Sum*>(scratch);
    auto* const masks = reinterpret_cast<uint64_t*>(sums + P.images * in.out_height * in.out_width * kWidth);
    if (!find_masks(in, masks)) return false;
    for (int panel = share.panels.begin; panel < share.panels.end; ++panel) {
      for (int row = share.rows.begin; row < share.rows.end; ++row) {
        copy<kLanes, kWidth>(sums + row * kWidth, bias + panel * kWidth, kWidth);
      }
      multiply(in, masks, weights + place_of(kVectors) * panel, share.rows, sums);
      const int count = least(kWidth, P.columns - panel * kWidth);
      for (int row = share.rows.begin; row < share.rows.end; ++row) {
        for_lanes<P.lanes, P.columns % kWidth == 0 ? kWidth : kDynamic>(
            0, count, [&]<int N>(Constant<N>, int column, int lanes) INGOT_LAMBDA {
              epilogue(load<N>(sums + row * kWidth + column, lanes), row, panel * kWidth + column, lanes);
            });
      }
    }
    return true;
  }

 private:
  INGOT_INLINE static bool find_masks(const Image<A>& in, uint64_t* masks) {
    uint64_t* const any = masks + P.images * in.height * in.width * kBlocks;
    for (int block = 0; block < kBlocks; ++block) any[block] = 0;
    int found = 0;
    for (int line = 0; line < P.images * in.height; ++line) {
      for (int x = 0; x < in.width; ++x) {
        const auto* pixel = reinterpret_cast<const uint32_t*>(in.at(line / in.height, line % in.height, x));
        for_lanes<kBlock, P.steps>(0, P.steps, [&](auto /*lanes*/, int step, int count) INGOT_LAMBDA {
          const auto mask = __builtin_bit_cast(uint64_t, convert<bool>(load<kBlock>(pixel + step, count) != 0U));
          found += __builtin_popcountll(mask);
          any[step / kBlock] |= mask;
          *masks++ = mask;
        });
      }
      if (found > P.limit) return false;
    }
    return true;
  }

  // Block by block of the weights, so that all rows pass over each while it is near.
  INGOT_INLINE static void multiply(const Image<A>& in, const uint64_t* masks, const B* weights, Range rows,
                                    Sum* sums) {
    const uint64_t* const any = masks + P.images * in.height * in.width * kBlocks;
    const int rows_ahead = ceil_div(kBlock, greatest(rows.end - rows.begin, 1));
#pragma clang loop unroll(disable)
    for (int part = 0; part < P.y.size * P.x.size * kBlocks; ++part) {
      const int tap = part / kBlocks;
      const int block = part % kBlocks;
      const B* const next = weights + least(kBlock, P.steps - block * kBlock) * kStepSize;
      uint64_t wanted_next = any[(block + 1) % kBlocks];
#pragma clang loop unroll(disable)
      for (unsigned row = rows.begin; row < static_cast<unsigned>(rows.end); ++row) {
        for (int i = 0; i < rows_ahead && wanted_next != 0; ++i, wanted_next &= wanted_next - 1) {
          const B* const ahead = next + __builtin_ctzll(wanted_next) * kStepSize;
#pragma unroll
          for (int v = 0; v < kVectors; ++v) __builtin_prefetch(ahead + place_of(v), 0, 2);
        }
        const int image = row / in.out_width / in.out_height;
        const int y = P.y.position(row / in.out_width % in.out_height, tap / P.x.size);
        const int x = P.x.position(row % in.out_width, tap % P.x.size);
        if (!P.y.inside(y, in.height) || !P.x.inside(x, in.width)) continue;
        const uint64_t mask = masks[((image * in.height + y) * in.width + x) * kBlocks + block];
        if (mask != 0) add_terms(mask, in.at(image, y, x) + block * kBlock * Dot::kDepth, weights, sums + row * kWidth);
      }
      weights = next;
    }
  }

  INGOT_INLINE static void add_terms(uint64_t mask, const A* elements, const B* weights, Sum* place) {
    typename Dot::Sums sums[kVectors];
#pragma unroll
    for (int v = 0; v < kVectors; ++v) sums[v] = load<kLanes>(place + v * kLanes);
#pragma clang loop unroll(disable)
    for (; mask != 0; mask &= mask - 1) {
      const size_t step = __builtin_ctzll(mask);
      const auto repeated = Dot::repeat(elements + step * Dot::kDepth);
      const B* row = weights + step * kStepSize;
      asm("" : "+r"(row));  // An address without an index keeps each load fused with its multiply.
#pragma unroll
      for (int v = 0; v < kVectors; ++v)
        sums[v] = Dot::mac(sums[v], repeated, load<kLanes * Dot::kDepth>(row + place_of(v)));
    }
#pragma unroll
    for (int v = 0; v < kVectors; ++v) store(place + v * kLanes, sums[v]);
  }
};

}  // namespace ingot::kernels
