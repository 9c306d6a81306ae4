#include "import/lower/convert.h"

#include <cmath>

#include "import/lower/math.h"

namespace ingot::lower {
namespace {

constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr uint32_t kInfinityBits = 0x7F800000;
constexpr uint32_t kQuietNanBits = 0x7FC00000;

// A signed float format with subnormals. Codes leave out the sign bit.
struct Minifloat {
  int width;
  int mantissa;
  int bias;
  uint32_t largest;
  uint32_t overflow;  // Infinity, or NaN where the format has none.
  uint32_t nan;       // The sign bit alone in formats with one zero.

  uint32_t sign_bit() const { return 1U << (width - 1); }
  bool has_one_zero() const { return width == 8 && nan == sign_bit(); }
  bool has_infinity() const { return overflow != nan && overflow != largest; }
  int shift() const { return kMantissaBits - mantissa; }
  uint32_t rebias() const { return static_cast<uint32_t>(kBias - bias) << kMantissaBits; }
};

Minifloat format_of(DType type) {
  switch (type) {
    case DType::F16:
      return {16, 10, 15, 0x7BFF, 0x7C00, 0x7E00};
    case DType::BF16:
      return {16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0};
    case DType::F8E4M3FN:
      return {8, 3, 7, 0x7E, 0x7F, 0x7F};
    case DType::F8E4M3FNUZ:
      return {8, 3, 8, 0x7F, 0x80, 0x80};
    case DType::F8E5M2:
      return {8, 2, 15, 0x7B, 0x7C, 0x7E};
    case DType::F8E5M2FNUZ:
      return {8, 2, 16, 0x7F, 0x80, 0x80};
    default:  // F4E2M1
      return {4, 1, 1, 0x7, 0x7, 0x7};
  }
}

DType bits_type(DType type) { return size_of(type) == 2 ? DType::U16 : DType::U8; }

// From U32 codes.
Value decode_float(const Value& code, DType type) {
  if (type == DType::BF16) return bitcast(shift_left(code, 16), DType::F32);
  if (type == DType::F8E8M0) {
    const Value bits = maximum(shift_left(code, kMantissaBits), 1U << (kMantissaBits - 1));
    return bitcast(select(equal(code, 0xFF), kQuietNanBits, bits), DType::F32);
  }
  const Minifloat format = format_of(type);
  const Value magnitude = both(code, format.sign_bit() - 1);
  const Value subnormal = cast(magnitude, DType::F32) * std::ldexp(1.0, 1 - format.bias - format.mantissa);
  Value bits = select(less(magnitude, 1U << format.mantissa), bitcast(subnormal, DType::U32),
                      shift_left(magnitude, format.shift()) + format.rebias());
  bits = select(format.has_one_zero() ? equal(code, format.nan) : less(format.largest, magnitude), kQuietNanBits, bits);
  if (format.has_infinity()) bits = select(equal(magnitude, format.overflow), kInfinityBits, bits);
  return bitcast(either(bits, shift_left(both(code, format.sign_bit()), 32 - format.width)), DType::F32);
}

// The bits of x as a float32. Where that is inexact the last bit is set, so that rounding again is still right.
Value float_bits(const Value& x) {
  const Value narrow = cast(x, DType::F32);
  Value bits = bitcast(narrow, DType::U32);
  if (x->dtype != DType::F64) return bits;
  const Value kept = abs(cast(narrow, DType::F64));
  const Value grew = less(abs(x), kept);
  return either(bits - cast(grew, DType::U32), cast(either(grew, less(kept, abs(x))), DType::U32));
}

Value encode_power_of_two(const Value& magnitude, const Encoding& how) {
  constexpr uint32_t kOne = 1U << kMantissaBits;
  constexpr uint32_t kSmallest = kOne / 2;
  constexpr uint32_t kLargest = 0xFE * kOne;
  const uint32_t carry =
      how.rounding == PowerRounding::Up ? kOne - 1 : (how.rounding == PowerRounding::Down ? 0 : kOne / 2);
  const Value code = select(less_equal(magnitude, kSmallest), 0, shift_right(magnitude + carry, kMantissaBits));
  const Value invalid =
      how.saturate ? less(kInfinityBits, magnitude) : either(less(magnitude, kSmallest), less(kLargest, magnitude));
  return select(invalid, 0xFF, minimum(code, 0xFE));
}

// To U32 codes.
Value encode_float(const Value& x, DType type, const Encoding& how) {
  const Value bits = float_bits(x);
  const Value magnitude = both(bits, 0x7FFFFFFF);
  if (type == DType::F8E8M0) return encode_power_of_two(magnitude, how);
  const Minifloat format = format_of(type);
  const Value to_even = both(shift_right(magnitude, format.shift()), 1) + ((1U << (format.shift() - 1)) - 1);
  Value code = shift_right(magnitude - format.rebias() + to_even, format.shift());
  if (format.bias != kBias) {
    const Value steps = round(bitcast(magnitude, DType::F32) * std::ldexp(1.0, format.bias + format.mantissa - 1));
    code = select(less(magnitude, format.rebias() + (1U << kMantissaBits)), cast(steps, DType::U32), code);
  }
  code = minimum(code, how.saturate && format.width == 8 ? format.largest : format.overflow);
  code = select(less(kInfinityBits, magnitude), format.nan, code);
  const Value with_sign = either(code, both(shift_right(bits, 32 - format.width), format.sign_bit()));
  return format.has_one_zero() ? select(equal(code, 0), code, with_sign) : with_sign;
}

Value encode_integer(const Value& x, DType type) {
  const Value whole = cast(x, DType::I32);
  const Value code = both(whole, (1 << bit_width(type)) - 1);
  if (!is_float(x->dtype)) return code;
  return select(equal(cast(decode(bitcast(cast(code, DType::U8), type)), DType::I32), whole), code, 0);
}

}  // namespace

DType carrier_of(DType type) {
  if (type == DType::I4 || type == DType::I2) return DType::I8;
  if (type == DType::U4 || type == DType::U2) return DType::U8;
  return is_storage_only(type) ? DType::F32 : type;
}

int bit_width(DType type) {
  if (type == DType::I4 || type == DType::U4 || type == DType::F4E2M1) return 4;
  return type == DType::I2 || type == DType::U2 ? 2 : 8 * size_of(type);
}

Value decode(const Value& x) {
  if (!is_storage_only(x->dtype)) return x;
  const DType carrier = carrier_of(x->dtype);
  if (carrier != DType::F32) {
    const int unused = 8 - bit_width(x->dtype);
    return shift_right(shift_left(bitcast(x, carrier), unused), unused);
  }
  const Value codes = bitcast(x, bits_type(x->dtype));
  const int64_t code_count = int64_t{1} << (8 * size_of(x->dtype));
  if (!is_constant(x) || count_of(x->shape).bound() < code_count)
    return decode_float(cast(codes, DType::U32), x->dtype);
  // Large weights fold faster through a table.
  return take(decode_float(cast(iota({code_count}, 0), DType::U32), x->dtype), codes, 0);
}

Value encode(const Value& x, DType to, const Encoding& how) {
  if (!is_storage_only(to)) return cast(x, to);
  const Value code = carrier_of(to) == DType::F32 ? encode_float(x, to, how) : encode_integer(x, to);
  return bitcast(cast(code, bits_type(to)), to);
}

}  // namespace ingot::lower
