#pragma once

namespace ingot {

// What a target does cheaply. It selects between equivalent lowerings, and never changes a result.
struct ArithmeticCapabilities {
  bool has_fma = false;            // On vectors of float32.
  bool has_multiply_high = false;  // One or two instructions do Fn::MulHigh on a vector of I32.
};

}  // namespace ingot
