// HVX's registers, and its ways to memory.
#pragma once

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include "kernels/vector.h"

namespace ingot::kernels::hvx {

constexpr int kBytes = 128;
constexpr int kWords = kBytes / 4;

// The lanes that a shorter vector lacks are undefined.
template <class T, int N>
INGOT_INLINE HVX_Vector raw(Vec<T, N> x) {
  return __builtin_bit_cast(HVX_Vector, lanes_of<0, kBytes / sizeof(T)>(x));
}
template <class T, int N = kBytes / sizeof(T)>
INGOT_INLINE Vec<T, N> cooked(HVX_Vector x) {
  return lanes_of<0, N>(__builtin_bit_cast(Vec<T, kBytes / sizeof(T)>, x));
}

// Register `Index` of several words; the first stands in for those past the end.
template <int Index, int N>
INGOT_INLINE HVX_Vector quarter(Vec<int32_t, N> x) {
  constexpr int kFirst = Index * kWords < N ? Index * kWords : 0;
  return raw(lanes_of<kFirst, kWords>(x));
}

// The hardware would silently round a misaligned address down. A checked build traps here instead.
template <int Alignment = kBytes, class T>
INGOT_INLINE T* aligned(T* pointer) {
  return static_cast<T*>(__builtin_assume_aligned(pointer, Alignment));
}

INGOT_INLINE HVX_Vector* line_of(uintptr_t address) {
  return reinterpret_cast<HVX_Vector*>(address & -kBytes);  // NOLINT(performance-no-int-to-ptr)
}

// Touches only the lines that hold the bytes, so it cannot fault. The other lanes are undefined.
INGOT_INLINE HVX_Vector load_bytes(const void* source, int bytes) {
  const auto address = reinterpret_cast<uintptr_t>(source);
  return Q6_V_valign_VVR(*line_of(address + bytes - 1), *line_of(address), address);
}

INGOT_INLINE void store_bytes(void* target, HVX_Vector x, int bytes) {
  const auto address = reinterpret_cast<uintptr_t>(target);
  const HVX_Vector turned = Q6_V_vlalign_VVR(x, x, address);
  // Where each lane of the first line lies in x; in the second line, it lies 128 further.
  const HVX_Vector places = Q6_Vb_vsub_VbVb(raw(lane_numbers<uint8_t, kBytes>()), Q6_Vb_vsplat_R(address % kBytes));
  Q6_vmem_QRIV(Q6_Q_vcmp_gt_VubVub(Q6_Vb_vsplat_R(bytes), places), line_of(address), turned);
  Q6_vmem_QRIV(Q6_Q_vcmp_gt_VbVb(Q6_Vb_vsplat_R(bytes - kBytes), places), line_of(address + bytes - 1), turned);
}

// Starts to fetch lines from DDR into the L2 cache. A bad address does no harm.
INGOT_INLINE void prefetch(const void* first, int bytes) {
  constexpr int kMaxLines = 255;
  const int lines = least(ceil_div(bytes, kBytes), kMaxLines);
  __builtin_HEXAGON_Y4_l2fetch(const_cast<void*>(first), kBytes << 16 | kBytes << 8 | lines);
}

}  // namespace ingot::kernels::hvx
