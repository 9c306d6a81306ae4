// Depthwise convolution: each lane is a channel, and a dot form's depth runs down the window's rows.
#pragma once

#include "kernels/memory.h"
#include "kernels/window.h"
#include "kernels/work.h"

namespace ingot::kernels {

// The window's rows are taken in planes of `depth`. Weights are [channel vectors][planes][x.size][lanes][depth].
struct DepthwisePlan {
  Slide y;
  Slide x;
  int channels;
  int pixels;  // Of a tile, along x.
  int lanes;   // Of the epilogue; a multiple of the dot form's.
  // Unless staged, the image is read in place, up to a vector past its end. Only the first and last tile of a line
  // then meet padding.
  Flag staged;
  int width;
  int out_width;
  // Neighbouring channels that all feed each other. Above one, the depth runs along those instead, and a plane is one
  // row of the image with group / depth rows of weights.
  int group;

  constexpr int plane_rows(int depth) const { return group > 1 ? 1 : depth; }

  constexpr int columns(int tile_pixels) const { return (tile_pixels - 1) * x.stride + (x.size - 1) * x.dilation + 1; }
};

static_assert(has_no_padding<DepthwisePlan>);

// One vector of channels for `Pixels` pixels. Columns outside [First, End) are not read.
// They hold `padding`, as the planes outside `planes` do; for floats that is zero.
template <class Dot, DepthwisePlan P, int Pixels, int First, int End>
INGOT_INLINE void depthwise_tile(const typename Dot::A* a, int plane_pitch, int column_pitch, Range planes,
                                 const typename Dot::B* b, const typename Dot::Sum* initial, typename Dot::Sum* out,
                                 typename Dot::A padding = 0) {
  constexpr int kElements = Dot::kLanes * Dot::kDepth;
  constexpr int kRead = Dot::kLanes * P.plane_rows(Dot::kDepth);
  constexpr int kParts = ceil_div(P.group, Dot::kDepth);
  constexpr int kTapsInRegisters = 9;
  constexpr bool kAddsPadding = P.staged == 0 && !is_float<typename Dot::A>;
  const auto column_of = [&](const typename Dot::A* line, int column) INGOT_LAMBDA {
    const bool pads = kAddsPadding && (column < First || column >= End);
    return pads ? splat<kRead>(padding) : load<kRead>(line + column * column_pitch);
  };
  typename Dot::Sums start = load<Dot::kLanes>(initial);
  if constexpr (kAddsPadding && P.y.padded) {
    const auto add_planes = [&](int first, int end) INGOT_LAMBDA {
#pragma clang loop unroll(disable) vectorize(disable)
      for (int plane = first; plane < end; ++plane) {
        for (int tap = 0; tap < kParts * P.x.size; ++tap) {
          start = Dot::mac(start, splat<kElements>(padding),
                           load<kElements>(b + (plane * kParts * P.x.size + tap) * kElements));
        }
      }
    };
    if (planes.end - planes.begin != ceil_div(P.y.size, P.plane_rows(Dot::kDepth))) {
      add_planes(0, least(planes.begin, P.y.size));
      add_planes(greatest(planes.begin, planes.end), P.y.size);
    }
  }
  typename Dot::Sums sums[Pixels];
#pragma unroll
  for (auto& sum : sums) sum = start;
#pragma clang loop unroll(disable)
  for (int plane = planes.begin; plane < planes.end; ++plane) {
    const auto* line = a + static_cast<ptrdiff_t>(plane) * plane_pitch;
    unroll<kParts>([&]<int Part>(Constant<Part>) INGOT_LAMBDA {
      const auto input_at = [&](int column) INGOT_LAMBDA {
        const auto x = column_of(line, column);
        return shuffle<kElements>(x, x, [](int i) {
          return P.group == 1 ? i : i / Dot::kDepth / P.group * P.group + Part * Dot::kDepth + i % Dot::kDepth;
        });
      };
      const auto* taps = b + (plane * kParts + Part) * P.x.size * kElements;
      if constexpr (P.x.size <= kTapsInRegisters) {
        typename Dot::Bs weights[P.x.size];
#pragma unroll
        for (int tap = 0; tap < P.x.size; ++tap) weights[tap] = load<kElements>(taps + tap * kElements);
#pragma unroll
        for (int column = kAddsPadding ? 0 : First; column < (kAddsPadding ? P.columns(Pixels) : End); ++column) {
          const auto x = input_at(column);
#pragma unroll
          for (int tap = 0; tap < P.x.size; ++tap) {
            const int offset = column - tap * P.x.dilation;
            if (offset < 0 || offset % P.x.stride != 0 || offset / P.x.stride >= Pixels) continue;
            sums[offset / P.x.stride] = Dot::mac(sums[offset / P.x.stride], x, weights[tap]);
          }
        }
      } else {
#pragma clang loop unroll(disable)
        for (int tap = 0; tap < P.x.size; ++tap) {
          const auto weights = load<kElements>(taps + tap * kElements);
#pragma unroll
          for (int pixel = 0; pixel < Pixels; ++pixel) {
            const int column = pixel * P.x.stride + tap * P.x.dilation;
            if (!kAddsPadding && ((First > 0 && column < First) || (End < P.columns(Pixels) && column >= End)))
              continue;
            sums[pixel] = Dot::mac(sums[pixel], input_at(column), weights);
          }
        }
      }
    });
  }
#pragma unroll
  for (int pixel = 0; pixel < Pixels; ++pixel) store(out + pixel * P.lanes, sums[pixel]);
}

// The lanes of `Rows` rows, interleaved.
template <int Rows, int First = 0, class Row>
INGOT_INLINE auto interleave_rows(const Row& row) {
  if constexpr (Rows == 1) {
    return row(First);
  } else {
    return zip<Rows / 2>(interleave_rows<Rows / 2, First>(row), interleave_rows<Rows / 2, First + Rows / 2>(row));
  }
}

// Writes the columns under a tile, padding included, as [planes][columns][P.lanes][depth].
template <class Dot, DepthwisePlan P, int N, class T>
INGOT_INLINE void stage_columns(const Image<T>& in, int image, int y, int x, int channel, int count, const T* padding,
                                typename Dot::A* target) {
  constexpr int kPlaneRows = P.plane_rows(Dot::kDepth);
  using A = typename Dot::A;
  constexpr int kColumns = P.columns(P.pixels);
  constexpr int kPitch = P.lanes * kPlaneRows;
  constexpr int kWide = greatest(N, Dot::kLanes);
  const int left = P.x.position(x, 0);
  const int first = least(greatest(-left, 0), kColumns);
  const int end = greatest(least(kColumns, in.width - left), first);
#pragma clang loop unroll_count(2)
  for (int top = 0; top < P.y.size; top += kPlaneRows, target += kColumns * kPitch) {
    const T* rows[kPlaneRows];
    int pitches[kPlaneRows];
#pragma unroll
    for (int i = 0; i < kPlaneRows; ++i) {
      const int position = P.y.position(y, top + i);
      const bool inside = P.y.inside(position, in.height);
      rows[i] = inside ? in.at(image, position, left + first) + channel : padding;
      pitches[i] = inside ? in.pixel_pitch : 0;
    }
    const auto pad = splat<kWide * kPlaneRows>(static_cast<A>(in.padding));
#pragma clang loop unroll(disable)
    for (int column = 0; column < first; ++column) store(target + column * kPitch, pad);
    A* place = target + first * kPitch;
#pragma clang loop unroll(disable)
    for (int left_over = end - first; left_over > 0; --left_over, place += kPitch) {
      const auto row = [&](int i) INGOT_LAMBDA {
        return top + i < P.y.size ? convert<A>(load<kWide>(rows[i], count)) : Vec<A, kWide>{};
      };
      if constexpr (Isa::kStoresInterleaved && kPlaneRows == 4) {
        store_interleaved<4, A, kWide>(place, {row(0), row(1), row(2), row(3)}, kWide);
      } else if constexpr (requires { &Dot::interleave; }) {
        // clang crashes on the generic shuffles where rows are shorter than an HVX vector.
        const auto full_row = [&](int i) INGOT_LAMBDA { return lanes_of<0, Dot::kLanes * Dot::kDepth>(row(i)); };
        store(place,
              lanes_of<0, kWide * kPlaneRows>(Dot::interleave({full_row(0), full_row(1), full_row(2), full_row(3)})));
      } else {
        store(place, interleave_rows<kPlaneRows>(row));
      }
#pragma unroll
      for (int i = 0; i < kPlaneRows; ++i) rows[i] += pitches[i];
    }
#pragma clang loop unroll(disable)
    for (int column = end; column < kColumns; ++column) store(target + column * kPitch, pad);
  }
}

// Calls f(Constant<Pixels>, Constant<First>, Constant<End>) for the tile that suits place x of a line read in place.
template <DepthwisePlan P, class F>
INGOT_INLINE void with_tile_at(int x, const F& f) {
  constexpr int kLast = (P.out_width - 1) / P.pixels * P.pixels;
  const auto tile = [&]<int X>(Constant<X>) INGOT_LAMBDA {
    constexpr int kPixels = least(P.pixels, P.out_width - X);
    constexpr int kLeft = P.x.position(X, 0);
    f(Constant<kPixels>{}, Constant<greatest(-kLeft, 0)>{}, Constant<least(P.columns(kPixels), P.width - kLeft)>{});
  };
  if (kLast == 0 || x == 0) return tile(Constant<0>{});
  if constexpr (kLast > 0) {
    if (kLast == P.pixels || x == kLast) return tile(Constant<kLast>{});
    if constexpr (kLast > P.pixels) tile(Constant<P.pixels>{});
  }
}

// Makes `rows` of the result, counted through all images. Calls epilogue(sums, pixel, channel, count).
template <class Dot, DepthwisePlan P, class T, class Epilogue>
INGOT_INLINE void depthwise(const Image<T>& in, const typename Dot::B* weights, const typename Dot::Sum* initial,
                            Range rows, uint8_t* scratch, const Epilogue& epilogue) {
  constexpr int kPlaneRows = P.plane_rows(Dot::kDepth);
  constexpr int kPlanes = ceil_div(P.y.size, kPlaneRows);
  constexpr int kChannelWeights = kPlanes * kPlaneRows * P.group * P.x.size;
  constexpr int kColumns = P.columns(P.pixels);
  auto* staged = reinterpret_cast<typename Dot::A*>(scratch);
  alignas(Isa::kStackAlignment) typename Dot::Sum sums[P.pixels * P.lanes];
  alignas(Isa::kStackAlignment) T padding[P.lanes];
  if constexpr (P.staged != 0) store(padding, splat<P.lanes>(in.padding));

  const auto in_place = [&]<int Pixels, int First, int End>(Constant<Pixels>, Constant<First>, Constant<End>, int row,
                                                            int x, int channel, auto* out) INGOT_LAMBDA {
    if constexpr (P.staged == 0) {
      const int y = row % in.out_height;
      depthwise_tile<Dot, P, Pixels, First, End>(
          in.at(row / in.out_height, P.y.position(y, 0), P.x.position(x, 0)) + channel, P.y.dilation * in.row_pitch,
          in.pixel_pitch, Range{P.y.first_tap(y), P.y.end_tap(y, in.height)}, weights + channel * kChannelWeights,
          initial + channel, out, in.padding);
    }
  };
  const auto make_tile = [&]<int N>(Constant<N>, int row, int x, int channel, int count) INGOT_LAMBDA {
    if constexpr (P.staged != 0) {
      stage_columns<Dot, P, N>(in, row / in.out_height, row % in.out_height, x, channel, count, padding, staged);
    }
#pragma clang loop unroll(disable)
    for (int lane = 0; lane < count; lane += Dot::kLanes) {
      if constexpr (P.staged != 0) {
        const auto* b = weights + (channel + lane) * kChannelWeights;
        constexpr int kPitch = P.lanes * kPlaneRows;
        depthwise_tile<Dot, P, P.pixels, 0, kColumns>(staged + lane * kPlaneRows, kColumns * kPitch, kPitch,
                                                      {0, kPlanes}, b, initial + channel + lane, sums + lane);
      } else {
        with_tile_at<P>(x, [&](auto... tile) INGOT_LAMBDA { in_place(tile..., row, x, channel + lane, sums + lane); });
      }
    }
#pragma clang loop unroll(disable) vectorize(disable)
    for (int pixel = 0; pixel < least(P.pixels, in.out_width - x); ++pixel) {
      epilogue(load<N>(sums + pixel * P.lanes), row * in.out_width + x + pixel, channel, count);
    }
  };

  // Tiles go down a band of rows before they go across, so that the rows they share stay in the nearest cache.
  constexpr int kBand = Isa::kSmallCore ? 1 : 16;
  for (int top = rows.begin; top < rows.end; top += kBand) {
#pragma clang loop unroll(disable)
    for (int x = 0; x < in.out_width; x += P.pixels) {
      if constexpr (Isa::kSmallCore && P.staged == 0 && P.lanes == Dot::kLanes) {
        // Each tile has its own loop over the channels, and its sums never leave their registers.
        with_tile_at<P>(x, [&]<int Pixels>(Constant<Pixels> pixels, auto... columns) INGOT_LAMBDA {
          for_lanes<P.lanes, P.channels>(0, P.channels, [&]<int N>(Constant<N>, int channel, int count) INGOT_LAMBDA {
            in_place(pixels, columns..., top, x, channel, sums);
#pragma unroll
            for (int pixel = 0; pixel < Pixels; ++pixel) {
              epilogue(load<N>(sums + pixel * P.lanes), top * in.out_width + x + pixel, channel, count);
            }
          });
        });
        continue;
      }
      for_lanes<P.lanes, P.channels>(0, P.channels, [&](auto lanes, int channel, int count) INGOT_LAMBDA {
#pragma clang loop unroll(disable)
        for (int row = top; row < least(rows.end, top + kBand); ++row) make_tile(lanes, row, x, channel, count);
      });
    }
  }
}

}  // namespace ingot::kernels
