#pragma once

#include "kernels/reduce.h"
#include "kernels/window.h"
#include "kernels/work.h"

namespace ingot::kernels {

struct PoolPlan {
  Combine how;
  Slide y;
  Slide x;
  int channels;
  int lanes;
};

static_assert(has_no_padding<PoolPlan>);

// Makes `rows` of the result, counted through all images. Calls epilogue(totals, pixel, channel, count).
template <PoolPlan P, class Total, class T, class Epilogue>
INGOT_INLINE void pool(const Image<T>& in, Range rows, const Epilogue& epilogue) {
  constexpr bool kIsLongSum = is_float<Total> && P.how == Combine::Sum && P.y.size > 2 * kMaxSequentialTerms / P.x.size;
  for (int row = rows.begin; row < rows.end; ++row) {
    const int y = row % in.out_height;
    for (int x = 0; x < in.out_width; ++x) {
      const T* corner = in.at(row / in.out_height, P.y.position(y, 0), P.x.position(x, 0));
      for_lanes<P.lanes, P.channels>(0, P.channels, [&]<int N>(Constant<N>, int channel, int count) INGOT_LAMBDA {
        Vec<Total, N> total = identity<P.how, Total>();
        BlockedSum<Total, N> blocks;
        for (int i = P.y.first_tap(y); i < P.y.end_tap(y, in.height); ++i) {
          const T* taps = corner + i * P.y.dilation * in.row_pitch + channel;
          for (int j = 0; j < P.x.size; ++j) {
            if (!P.x.inside(P.x.position(x, j), in.width)) continue;
            total = combine<P.how>(total, convert<Total>(load<N>(taps + j * P.x.dilation * in.pixel_pitch, count)));
            if constexpr (kIsLongSum) blocks.count_term(total);
          }
        }
        if constexpr (kIsLongSum) total = blocks.finish_sum(total);
        epilogue(total, row * in.out_width + x, channel, count);
      });
    }
  }
}

}  // namespace ingot::kernels
