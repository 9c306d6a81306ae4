// The floating-point helpers of Arm's run-time ABI, for the widths that the core has no unit for.
#pragma once

#include "kernels/arm/abi.h"
#include "kernels/soft_float.h"

namespace ingot::kernels::soft {

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming,
// misc-definitions-in-headers)

// `x` is the ABI's letter for the width. No unit converts 64-bit integers.
#define INGOT_LONG_CONVERSIONS(x, Bits)                                                  \
  INGOT_ARM_HELPER Bits __aeabi_l2##x(int64_t a) { return pack<Bits>(from_integer(a)); } \
  INGOT_ARM_HELPER Bits __aeabi_ul2##x(uint64_t a) { return pack<Bits>({a}); }           \
  INGOT_ARM_HELPER uint64_t __aeabi_##x##2lz(Bits a) { return to_integer(unpack(a)); }   \
  INGOT_ARM_HELPER uint64_t __aeabi_##x##2ulz(Bits a) { return to_integer(unpack(a)); }

#define INGOT_ARITHMETIC(x, Float, Bits, root)                                                                      \
  INGOT_ARM_HELPER Bits __aeabi_##x##add(Bits a, Bits b) { return pack<Bits>(add(unpack(a), unpack(b))); }          \
  INGOT_ARM_HELPER Bits __aeabi_##x##sub(Bits a, Bits b) { return pack<Bits>(add(unpack(a), negated(unpack(b)))); } \
  INGOT_ARM_HELPER Bits __aeabi_##x##mul(Bits a, Bits b) { return pack<Bits>(multiply(unpack(a), unpack(b))); }     \
  INGOT_ARM_HELPER Bits __aeabi_##x##div(Bits a, Bits b) {                                                          \
    return pack<Bits>(divide(unpack(a), unpack(b), kWorkingBits<Bits>));                                            \
  }                                                                                                                 \
  INGOT_ARM_HELPER int __aeabi_##x##cmpeq(Bits a, Bits b) { return compare(a, b) == Order::Equal; }                 \
  INGOT_ARM_HELPER int __aeabi_##x##cmplt(Bits a, Bits b) { return compare(a, b) == Order::Less; }                  \
  INGOT_ARM_HELPER int __aeabi_##x##cmple(Bits a, Bits b) { return compare(a, b) <= Order::Equal; }                 \
  INGOT_ARM_HELPER int __aeabi_##x##cmpgt(Bits a, Bits b) { return compare(b, a) == Order::Less; }                  \
  INGOT_ARM_HELPER int __aeabi_##x##cmpge(Bits a, Bits b) { return compare(b, a) <= Order::Equal; }                 \
  INGOT_ARM_HELPER int __aeabi_##x##cmpun(Bits a, Bits b) { return compare(a, b) == Order::Unordered; }             \
  INGOT_ARM_HELPER Bits __aeabi_i2##x(int32_t a) { return pack<Bits>(from_integer(a)); }                            \
  INGOT_ARM_HELPER Bits __aeabi_ui2##x(uint32_t a) { return pack<Bits>({a}); }                                      \
  INGOT_ARM_HELPER uint32_t __aeabi_##x##2iz(Bits a) { return to_integer(unpack(a)); }                              \
  INGOT_ARM_HELPER uint32_t __aeabi_##x##2uiz(Bits a) { return to_integer(unpack(a)); }                             \
  /* The C library's function, with the program's own calling convention. */                                        \
  [[gnu::weak]] Float library_root(Float a) asm(root);                                                              \
  Float library_root(Float a) {                                                                                     \
    return __builtin_bit_cast(Float,                                                                                \
                              pack<Bits>(square_root(unpack(__builtin_bit_cast(Bits, a)), kWorkingBits<Bits>)));    \
  }

INGOT_LONG_CONVERSIONS(f, uint32_t)
INGOT_LONG_CONVERSIONS(d, uint64_t)

#if !(__ARM_FP & 4)
INGOT_ARITHMETIC(f, float, uint32_t, "sqrtf")
#endif

#if !(__ARM_FP & 8)
INGOT_ARITHMETIC(d, double, uint64_t, "sqrt")
INGOT_ARM_HELPER uint64_t __aeabi_f2d(uint32_t a) { return pack<uint64_t>(unpack(a)); }
INGOT_ARM_HELPER uint32_t __aeabi_d2f(uint64_t a) { return pack<uint32_t>(unpack(a)); }
#endif
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming,
// misc-definitions-in-headers)

}  // namespace ingot::kernels::soft
