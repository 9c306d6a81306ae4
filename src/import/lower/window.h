// Convolution and pooling over any number of spatial axes. Tensors are [batch, spatial..., channels].
#pragma once

#include "graph/build.h"

namespace ingot::lower {

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t overhang = 0;  // More room after the padding, which no average counts.
  // Set in place of the pads where they depend on a size that only a run can tell: see pad_same.
  std::optional<bool> same_with_odd_after;

  int64_t span() const { return (size - 1) * dilation + 1; }
  Dim positions(const Dim& input) const;
  // Before and after an input of this size.
  std::pair<Dim, Dim> padding(const Dim& input) const;
  // Pads for ceil(input / stride) positions. An odd element goes after, or else before.
  void pad_same(const Dim& input, bool odd_after = true);
};
using Sliding = std::vector<WindowAxis>;

// Weights are [window..., channels / groups, outputs].
Value conv_nd(const Value& x, const Value& weights, const Sliding& window, int64_t groups,
              const ZeroPoints& zeros = {});

// Weights as above: input position i adds to output position i * stride + tap * dilation - pad_before.
// `output` gives the spatial sizes, so pad_after is not read.
Value conv_transpose(const Value& x, const Value& weights, const Sliding& window, const Shape& output, int64_t groups,
                     const ZeroPoints& zeros = {});

Value pool_nd(const Value& x, const Sliding& window, Combine combine);
// F32, broadcastable to the pooled shape: how many taps each position has inside the input, or the padded input.
Value tap_counts(const Shape& x, const Sliding& window, bool count_padding);
Value average_pool(const Value& x, const Sliding& window, bool count_padding);

}  // namespace ingot::lower
