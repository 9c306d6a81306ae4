#pragma once

#include "graph/build.h"

namespace ingot::lower {

// A discrete Fourier transform, as a product with a constant matrix.
struct Fourier {
  int64_t length;  // The signal is cut to it, or padded with zeros.
  bool inverse;
  bool one_sided;

  // Of [..., samples, 1 or 2], whose last axis holds real and imaginary parts.
  Value operator()(const Value& signal) const;
};

}  // namespace ingot::lower
