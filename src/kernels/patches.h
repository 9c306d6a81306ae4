// Gathers the patch under each pixel of a convolution into a row of a matrix.
#pragma once

#include "kernels/memory.h"
#include "kernels/product_plan.h"
#include "kernels/work.h"

namespace ingot::kernels {

// How elements get into a staged row, unless the dot form has an order of its own.
template <class Dot>
struct PlainStaging {
  // A run of that many elements, grown to whole vectors.
  static constexpr int rounded(int size) {
    const int lanes = least(Dot::kLanes * Dot::kDepth, power_of_two_from(size));
    return ceil_div(size, lanes) * lanes;
  }

  template <int Size, class T>
  INGOT_INLINE static void stage(typename Dot::A* row, int offset, const T* source, int size) {
    copy<Dot::kLanes * Dot::kDepth, Size>(row + offset, source, size);
  }
  template <int Size, class T>
  INGOT_INLINE static void stage_padding(typename Dot::A* row, int offset, T value, int size) {
    fill<Dot::kLanes * Dot::kDepth, Size>(row + offset, static_cast<typename Dot::A>(value), size);
  }
};

// Stages as many as it can of up to `most` pixels from (y, x) on: those whose taps along x all lie inside the image.
// It copies whole vectors, which read on within the line and spill into what is staged next.
template <ProductPlan P, class Staging, class A, class T>
INGOT_INLINE int stage_span(const Image<T>& in, int image, int y, int x, int most, A* __restrict target, int pitch) {
  constexpr int kRun = P.x.size * P.channels;
  constexpr int kCopied = Staging::rounded(kRun);
  const int left = P.x.position(x, 0);
  const int room = in.width - ceil_div(kCopied, P.channels) - left;
  if (left < 0 || room < 0 || in.pixel_pitch < P.channels) return 0;
  const int count = least(least(most, in.out_width - x), room / P.x.stride + 1);
  const T* corner = in.at(image, P.y.position(y, 0), left);
  const auto copy_pixels = [&](int first_tap, int end_tap) INGOT_LAMBDA {
#pragma clang loop unroll(disable) vectorize(disable)
    for (int pixel = 0; pixel < count; ++pixel, corner += P.x.stride * in.pixel_pitch, target += pitch) {
#pragma clang loop unroll_count(8)
      for (int i = 0; i < P.y.size; ++i) {
        if (i >= first_tap && i < end_tap) {
          Staging::template stage<kCopied>(target, i * kRun, corner + i * P.y.dilation * in.row_pitch, kCopied);
        } else {
          Staging::template stage_padding<kCopied>(target, i * kRun, in.padding, kCopied);
        }
      }
    }
  };
  const bool is_whole = P.y.first_tap(y) == 0 && P.y.end_tap(y, in.height) == P.y.size;
  is_whole ? copy_pixels(0, P.y.size) : copy_pixels(P.y.first_tap(y), P.y.end_tap(y, in.height));
  return count;
}

// Writes the patch under each of `pixels` as one row, and may write a vector past the last.
template <ProductPlan P, class Staging, class A, class T>
INGOT_INLINE void stage_patches(const Image<T>& in, Range pixels, A* __restrict target, int pitch) {
  const unsigned line = static_cast<unsigned>(pixels.begin) / in.out_width;
  int x = pixels.begin - line * in.out_width;
  int y = line % in.out_height;
  int image = line / in.out_height;
  const int run = P.x.size * in.channels;
  for (int pixel = pixels.begin; pixel < pixels.end; ++pixel, target += pitch) {
    const int top = P.y.position(y, 0);
    const int left = P.x.position(x, 0);
    const T* corner = in.at(image, top, left);
    int span = 0;
    if constexpr (!Isa::kSmallCore && P.adjoining && P.channels > 0 && requires { Staging::rounded(1); }) {
      span = stage_span<P, Staging>(in, image, y, x, pixels.end - pixel, target, pitch);
    }
    if (span > 0) {
      pixel += span - 1;
      target += (span - 1) * pitch;
      x += span - 1;
    } else if (P.adjoining && P.x.inside(left, in.width) && P.x.inside(left + P.x.size - 1, in.width) &&
               P.y.inside(top, in.height) && P.y.inside(P.y.position(y, P.y.size - 1), in.height)) {
      constexpr int kRun = P.channels == kDynamic ? kDynamic : P.x.size * P.channels;
      for (int i = 0; i < P.y.size; ++i) {
        Staging::template stage<kRun>(target, i * run, corner + i * P.y.dilation * in.row_pitch, run);
      }
    } else {
#pragma clang loop unroll(disable)
      for (int i = 0; i < P.y.size; ++i) {
        if constexpr (P.adjoining && P.channels > 0 && P.x.size * P.channels * sizeof(A) <= Isa::kInlineCopyBytes) {
          // Short taps go together: padding first, and over it those that lie inside.
          Staging::template stage_padding<P.x.size * P.channels>(target, i * run, static_cast<A>(in.padding), run);
          const int first = P.x.first_tap(x);
          const int taps = P.x.end_tap(x, in.width) - first;
          if (taps > 0 && P.y.inside(P.y.position(y, i), in.height)) {
            Staging::template stage<kDynamic>(target, i * run + first * P.channels,
                                              in.at(image, P.y.position(y, i), left + first), taps * P.channels);
          }
          continue;
        }
#pragma clang loop unroll(disable) vectorize(disable)
        for (int j = 0; j < P.x.size; ++j) {
          const int tap = i * run + j * in.channels;
          if (P.y.inside(P.y.position(y, i), in.height) && P.x.inside(P.x.position(x, j), in.width)) {
            Staging::template stage<P.channels>(target, tap, in.at(image, P.y.position(y, i), P.x.position(x, j)),
                                                in.channels);
          } else {
            Staging::template stage_padding<P.channels>(target, tap, in.padding, in.channels);
          }
        }
      }
    }
    if (++x < in.out_width) continue;
    x = 0;
    if (++y < in.out_height) continue;
    y = 0;
    ++image;
  }
}

// See Staged::Columns. The pixels lie in one line.
template <ProductPlan P, class Staging, class A, class T>
INGOT_INLINE void stage_line(const Image<T>& in, Range pixels, A* __restrict target) {
  constexpr int kPitch = P.y.size * P.channels;
  const unsigned line = static_cast<unsigned>(pixels.begin) / in.out_width;
  const int left = P.x.position(pixels.begin - line * in.out_width, 0);
  const int columns = (pixels.end - pixels.begin - 1) * P.x.stride + P.x.size;
  const int first = least(greatest(-left, 0), columns);
  const int end = greatest(least(columns, in.width - left), first);
#pragma clang loop unroll(disable)
  for (int i = 0; i < P.y.size; ++i, target += P.channels) {
    const auto pad = [&](int begin, int end_column) INGOT_LAMBDA {
#pragma clang loop unroll(disable) vectorize(disable)
      for (int column = begin; column < end_column; ++column) {
        Staging::template stage_padding<P.channels>(target, column * kPitch, in.padding, P.channels);
      }
    };
    const int y = P.y.position(line % in.out_height, i);
    if (!P.y.inside(y, in.height)) {
      pad(0, columns);
      continue;
    }
    pad(0, first);
    const T* source = in.at(line / in.out_height, y, left + first);
    A* place = target + first * kPitch;
#pragma clang loop unroll_count(4) vectorize(disable)
    for (int count = end - first; count > 0; --count, source += in.pixel_pitch, place += kPitch) {
      Staging::template stage<P.channels>(place, 0, source, P.channels);
    }
    pad(end, columns);
  }
}

}  // namespace ingot::kernels
