// Cortex-M0 and M3.
#pragma once

#include "kernels/isa/thumb.h"

namespace ingot::kernels {

using Isa = ThumbIsa;
using FloatDot = MultiplyAddDot<float, 1>;

}  // namespace ingot::kernels
