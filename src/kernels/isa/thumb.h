// Any Cortex-M: one lane at a time. The DSP extension and Helium build on this.
#pragma once

#include "kernels/arm/floats.h"
#include "kernels/arm/integers.h"
#include "kernels/arm/memory.h"
#include "kernels/isa/generic.h"

namespace ingot::kernels {

struct ThumbIsa : GenericIsa {
  // More would cost every function a frame pointer, and stack.
  static constexpr int kStackAlignment = 8;
  static constexpr bool kSmallCore = true;
};

// Calls f `count` times, `Unroll` of them in each trip of the loop. A constant count leaves no code that never runs.
template <int Unroll, class F>
INGOT_INLINE void repeat_unrolled(int count, const F& f) {
  // Up to twice as many go without a loop.
  if (__builtin_constant_p(count) && count <= 2 * Unroll) {
#pragma unroll
    for (int i = 0; i < 2 * Unroll; ++i) {
      if (i < count) f();
    }
    return;
  }
#pragma clang loop unroll(disable)
  for (int trips = count / Unroll; trips > 0; --trips) unroll<Unroll>([&](auto) INGOT_LAMBDA { f(); });
#pragma clang loop unroll(disable)
  for (int left = count % Unroll; left > 0; --left) f();
}

// Integers of any width, each lane widened as it is loaded.
template <class A, class B, int Lanes = 1>
struct LaneDot : RegisterDot<LaneDot<A, B, Lanes>, A, B, Lanes, 1> {
  static constexpr bool kPrefetches = false;

  INGOT_INLINE static Vec<A, Lanes> repeat(const A* a) { return *a; }
  INGOT_INLINE static Vec<int32_t, Lanes> mac(Vec<int32_t, Lanes> sums, Vec<A, Lanes> a, Vec<B, Lanes> b) {
    return sums + convert<int32_t>(a) * convert<int32_t>(b);
  }
};

}  // namespace ingot::kernels
