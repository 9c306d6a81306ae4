// Conversions to and from the storage types, by integer arithmetic on their bits.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

// The computable type that holds every value of `type`: F32, I8 or U8 for a storage type, else the type itself.
DType carrier_of(DType type);
// Of an integer type, those narrower than a byte included.
int bit_width(DType type);

// x in its carrier type, exactly.
Value decode(const Value& x);

enum class PowerRounding : uint8_t { Up, Down, Nearest };
struct Encoding {
  bool saturate = true;                        // Eight-bit floats: clamp instead of giving infinity or NaN.
  PowerRounding rounding = PowerRounding::Up;  // F8E8M0 only. The other floats round to nearest, ties to even.
};
// x, of a computable type, in any type. In a type narrower than a byte, integers wrap and floats that do not fit give
// 0.
Value encode(const Value& x, DType to, const Encoding& how = {});

}  // namespace ingot::lower
