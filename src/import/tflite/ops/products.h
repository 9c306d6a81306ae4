// What layers that multiply by weights or slide a window share.
#pragma once

#include "import/lower/hybrid.h"
#include "import/lower/window.h"
#include "import/tflite/layer.h"

namespace ingot::tfl {

using lower::Multiply;

struct IntegerProduct {
  Multiply multiply;
  Value weights;  // Output channels are the last axis.
  Ints weight_zeros;
  Value bias;  // May be null.
  std::vector<Multiplier> multipliers;
  bool wide;  // Sums in 64 bits.

  // With the bias. I32, unless they are wide and may not fit.
  Value sums(const Encoded& x) const;
  // I32, in units of the result's scale.
  Value operator()(const Encoded& x) const {
    return wide ? rescale_wide(sums(x), multipliers) : rescale(sums(x), multipliers);
  }
};

// Adds the padding for an input of that shape.
lower::Sliding padded(lower::Sliding window, Padding padding, const Shape& input);

}  // namespace ingot::tfl
