// IEEE 754 arithmetic in integers, for cores that lack it. Results round to nearest, ties to even. It is built for
// size, not speed.
#pragma once

#include <stdint.h>

namespace ingot::kernels::soft {

// A number of either width as fraction * 2^exponent. A lowest bit of one may stand for ones that were cut off.
struct Real {
  enum class Kind : uint8_t { Finite, Infinite, NaN };

  uint64_t fraction = 0;
  int exponent = 0;
  bool negative = false;
  Kind kind = Kind::Finite;

  bool is_zero() const { return kind == Kind::Finite && fraction == 0; }
  bool is_infinite() const { return kind == Kind::Infinite; }
  bool is_nan() const { return kind == Kind::NaN; }
};

constexpr Real kNaN{.kind = Real::Kind::NaN};
constexpr int kTopBit = 61;  // Of an operand's fraction: a sum has room to carry.

inline uint64_t shift_keeping_ones(uint64_t x, int count) {
  return count >= 64 ? x != 0 : x >> count | ((x >> count << count) != x);
}

[[gnu::noinline]] inline Real normalized(Real x) {
  if (x.fraction == 0) return {0, -(1 << 16), x.negative, x.kind};
  const int excess = 63 - __builtin_clzll(x.fraction) - kTopBit;
  x.fraction = excess > 0 ? shift_keeping_ones(x.fraction, excess) : x.fraction << -excess;
  x.exponent += excess;
  return x;
}

template <class Bits>
struct Format {
  static constexpr int kWidth = 8 * sizeof(Bits);
  static constexpr int kFractionBits = kWidth == 32 ? 23 : 52;
  static constexpr int kSpecial = (1 << (kWidth - 1 - kFractionBits)) - 1;  // The exponent field of infinity and NaN.
  static constexpr int kLeastExponent = 1 - kSpecial / 2 - kFractionBits;
  static constexpr Bits kOne = Bits{1} << kFractionBits;
  static constexpr Bits kInfinity = kSpecial * kOne;
};

template <class Bits>
[[gnu::noinline]] Real unpack(Bits bits) {
  using F = Format<Bits>;
  const int field = static_cast<int>(bits >> F::kFractionBits) & F::kSpecial;
  const Bits fraction = bits & (F::kOne - 1);
  const bool negative = bits >> (F::kWidth - 1);
  if (field == F::kSpecial) return {0, 0, negative, fraction == 0 ? Real::Kind::Infinite : Real::Kind::NaN};
  if (field == 0) return normalized({fraction, F::kLeastExponent, negative});
  return normalized({fraction | F::kOne, F::kLeastExponent + field - 1, negative});
}

template <class Bits>
[[gnu::noinline]] Bits pack(Real x) {
  using F = Format<Bits>;
  const Bits sign = Bits{x.negative} << (F::kWidth - 1);
  if (x.is_nan()) return F::kInfinity | F::kOne / 2;
  if (x.is_zero()) return sign;
  x = normalized(x);
  const int steps = x.exponent + (kTopBit - F::kFractionBits) - F::kLeastExponent;
  if (x.is_infinite() || steps >= F::kSpecial - 1) return sign | F::kInfinity;
  // Two bits more than the result holds. A carry out of the fraction goes into the exponent, as it should.
  const uint64_t wide = shift_keeping_ones(x.fraction, kTopBit - F::kFractionBits - 2 - (steps < 0 ? steps : 0));
  const auto rounded = static_cast<Bits>((wide + 1 + (wide >> 2 & 1)) >> 2);
  return sign | (rounded + (steps < 0 ? 0 : steps * F::kOne));
}

inline Real negated(Real x) { return {x.fraction, x.exponent, !x.negative, x.kind}; }

[[gnu::noinline]] inline Real add(const Real& a, const Real& b) {
  if (a.is_nan() || b.is_nan() || (a.is_infinite() && b.is_infinite() && a.negative != b.negative)) return kNaN;
  if (a.is_infinite() || b.is_infinite()) return a.is_infinite() ? a : b;
  const bool a_larger = a.exponent != b.exponent ? a.exponent > b.exponent : a.fraction > b.fraction;
  const Real& large = a_larger ? a : b;
  const Real& small = a_larger ? b : a;
  const uint64_t part = shift_keeping_ones(small.fraction, large.exponent - small.exponent);
  if (a.negative == b.negative) return {large.fraction + part, large.exponent, large.negative};
  return {large.fraction - part, large.exponent, large.negative && large.fraction != part};
}

[[gnu::noinline]] inline Real multiply(const Real& a, const Real& b) {
  const bool negative = a.negative != b.negative;
  if (a.is_nan() || b.is_nan()) return kNaN;
  if (a.is_infinite() || b.is_infinite())
    return a.is_zero() || b.is_zero() ? kNaN : Real{0, 0, negative, Real::Kind::Infinite};
  constexpr uint64_t kLow = UINT32_MAX;
  const uint64_t low = (a.fraction & kLow) * (b.fraction & kLow);
  const uint64_t middle =
      (a.fraction >> 32) * (b.fraction & kLow) + (a.fraction & kLow) * (b.fraction >> 32) + (low >> 32);
  const uint64_t high = (a.fraction >> 32) * (b.fraction >> 32) + (middle >> 32);
  return {high | (((middle | low) & kLow) != 0), a.exponent + b.exponent + 64, negative};
}

// Works out `bits` bits of the quotient.
[[gnu::noinline]] inline Real divide(const Real& a, const Real& b, int bits) {
  const bool negative = a.negative != b.negative;
  if (a.is_nan() || b.is_nan() || (a.is_infinite() && b.is_infinite()) || (a.is_zero() && b.is_zero())) return kNaN;
  if (a.is_infinite() || b.is_zero()) return {0, 0, negative, Real::Kind::Infinite};
  if (b.is_infinite()) return {0, 0, negative};
  uint64_t rest = a.fraction;
  uint64_t quotient = 0;
  for (int bit = 0; bit < bits; ++bit, rest <<= 1) {
    quotient = quotient << 1 | (rest >= b.fraction);
    if (rest >= b.fraction) rest -= b.fraction;
  }
  return {quotient | (rest != 0), a.exponent - b.exponent - bits + 1, negative};
}

// Works out `bits` bits of the root, two bits of the operand at a time.
[[gnu::noinline]] inline Real square_root(const Real& x, int bits) {
  if (x.is_nan() || (x.negative && !x.is_zero())) return kNaN;
  if (x.is_infinite() || x.is_zero()) return x;
  const int shift = 2 - (x.exponent & 1);
  uint64_t unread = x.fraction << shift;
  uint64_t rest = 0;
  uint64_t root = 0;
  for (int bit = 0; bit < bits; ++bit, unread <<= 2) {
    rest = rest << 2 | unread >> 62;
    const uint64_t trial = root << 2 | 1;
    root = root << 1 | (rest >= trial);
    if (rest >= trial) rest -= trial;
  }
  return {root | (rest != 0), (x.exponent - shift) / 2 + 32 - bits};
}

inline Real from_integer(int64_t x) {
  return {x < 0 ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x), 0, x < 0};
}

// Truncates a number that the integer type can hold.
[[gnu::noinline]] inline uint64_t to_integer(const Real& x) {
  if (x.exponent <= -64 || x.exponent > 63 - kTopBit) return 0;
  const uint64_t magnitude = x.exponent < 0 ? x.fraction >> -x.exponent : x.fraction << x.exponent;
  return x.negative ? 0 - magnitude : magnitude;
}

enum class Order : uint8_t { Less, Equal, Greater, Unordered };

template <class Bits>
[[gnu::noinline]] Order compare(Bits a, Bits b) {
  constexpr Bits kSign = Bits{1} << (Format<Bits>::kWidth - 1);
  if ((a & ~kSign) > Format<Bits>::kInfinity || (b & ~kSign) > Format<Bits>::kInfinity) return Order::Unordered;
  const auto rank = [](Bits x) -> Bits { return (x & kSign) != 0 ? 0 - x : x + kSign; };
  if (rank(a) == rank(b)) return Order::Equal;
  return rank(a) < rank(b) ? Order::Less : Order::Greater;
}

// Enough bits of a quotient or root to round it rightly.
template <class Bits>
constexpr int kWorkingBits = Format<Bits>::kFractionBits + 5;

}  // namespace ingot::kernels::soft
