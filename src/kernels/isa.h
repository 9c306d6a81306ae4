// The instruction set that kernels are compiled for. Generated code names its header in INGOT_ISA.
#pragma once

#ifdef INGOT_ISA
#include INGOT_ISA
#else
#include "kernels/isa/portable.h"
#endif

namespace ingot::kernels {

using DoubleDot = MultiplyAddDot<double, greatest(FloatDot::kLanes / 2, 1)>;

}  // namespace ingot::kernels
