// Images, and the windows that slide over them.
#pragma once

#include "kernels/vector.h"

namespace ingot::kernels {

// Plans are template arguments, and clang 22 misplaces the members of one that has padding. So they hold no bool.
using Flag = int32_t;
template <class Plan>
constexpr bool has_no_padding = __has_unique_object_representations(Plan);

// One axis of a window.
struct Slide {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;          // Before.
  Flag padded = false;  // Whether any tap falls outside the image.

  constexpr int position(int output, int tap) const { return output * stride - pad + tap * dilation; }
  constexpr bool inside(int position, int length) const {
    return !padded || static_cast<unsigned>(position) < static_cast<unsigned>(length);
  }
  // The taps that fall inside the image.
  constexpr int first_tap(int output) const {
    return padded ? ceil_div(greatest(-position(output, 0), 0), dilation) : 0;
  }
  constexpr int end_tap(int output, int length) const {
    return padded ? least(size, ceil_div(greatest(length - position(output, 0), 0), dilation)) : size;
  }
};

// [images, height, width, channels] with adjacent channels, and the size of the result of sliding over it.
template <class T>
struct Image {
  const T* data;
  int height;
  int width;
  int channels;
  int image_pitch;
  int row_pitch;
  int pixel_pitch;
  int out_height;
  int out_width;
  T padding;

  INGOT_INLINE const T* at(int image, int y, int x) const {
    return data + static_cast<ptrdiff_t>(image) * image_pitch + static_cast<ptrdiff_t>(y) * row_pitch +
           static_cast<ptrdiff_t>(x) * pixel_pitch;
  }
};

}  // namespace ingot::kernels
