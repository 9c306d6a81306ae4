// Payne and Hanek's range reduction, for angles too large to reduce in floating point.
#pragma once

#include <stdint.h>

namespace ingot::kernels {

// The binary expansion of 2 / pi, most significant word first, starting 64 bits before the binary point.
inline constexpr uint32_t kTwoOverPiBits[] = {
    0x00000000, 0x00000000, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041,
    0xFE5163AB, 0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E,
    0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B, 0xBDF9283B,
    0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7, 0x4F463F66, 0x9E5FEA2D,
    0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08, 0x56033046, 0xFC7B6BAB};

// angle = (4 * n + quadrant + fraction) * pi / 2 for an integer n, with |fraction| <= 1/2.
struct ReducedAngle {
  double fraction;
  int quadrant;
};

// `angle` is finite and its magnitude is at least 1.
[[gnu::noinline]] inline ReducedAngle reduce_large_angle(double angle) {
  const auto bits = __builtin_bit_cast(uint64_t, angle);
  const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1075;
  const uint32_t significand[] = {static_cast<uint32_t>(bits),
                                  (static_cast<uint32_t>(bits >> 32) & 0xFFFFF) | 0x100000};

  // Earlier bits of 2 / pi contribute multiples of 4. The product is fixed point, with 2 integer bits.
  constexpr int kWordCount = 6;
  const int first_bit = exponent + 62;
  uint32_t product[kWordCount] = {};  // Least significant word first.
  for (int i = 0; i < 2; ++i) {
    uint64_t carry = 0;
    for (int j = 0; i + j < kWordCount; ++j) {
      const uint32_t* source = kTwoOverPiBits + first_bit / 32 + kWordCount - 1 - j;
      const auto factor = static_cast<uint32_t>((uint64_t{source[0]} << 32 | source[1]) >> (32 - first_bit % 32));
      carry += uint64_t{factor} * significand[i] + product[i + j];
      product[i + j] = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
  }

  const uint32_t top_word = product[kWordCount - 1];
  const uint32_t quadrant = (top_word + (1U << 29)) >> 30;
  double fraction = static_cast<int32_t>(top_word - (quadrant << 30)) * 0x1p-30;
  double weight = 0x1p-62;
  for (int i = kWordCount - 2; i > 0; --i, weight *= 0x1p-32) fraction += product[i] * weight;
  return {angle < 0 ? -fraction : fraction, static_cast<int>((angle < 0 ? -quadrant : quadrant) % 4)};
}

}  // namespace ingot::kernels
