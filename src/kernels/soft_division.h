// Integer division by shifts and subtractions, for cores that have no divider.
#pragma once

namespace ingot::kernels {

// A quotient and a remainder, which Arm's ABI returns in consecutive registers.
template <class T>
using Division = T __attribute__((ext_vector_type(2)));

template <class U>
[[gnu::noinline]] Division<U> divide_unsigned(U dividend, U divisor) {
  U quotient = 0;
  U bit = divisor != 0;
  for (; bit != 0 && divisor <= dividend >> 1; bit <<= 1) divisor <<= 1;
  for (; bit != 0; bit >>= 1, divisor >>= 1) {
    if (dividend < divisor) continue;
    dividend -= divisor;
    quotient |= bit;
  }
  return {quotient, dividend};
}

template <class U, class S>
Division<U> divide_signed(S dividend, S divisor) {
  const auto negated_if = [](bool negate, U x) { return negate ? 0 - x : x; };
  const Division<U> result = divide_unsigned(negated_if(dividend < 0, dividend), negated_if(divisor < 0, divisor));
  return {negated_if((dividend < 0) != (divisor < 0), result[0]), negated_if(dividend < 0, result[1])};
}

}  // namespace ingot::kernels
