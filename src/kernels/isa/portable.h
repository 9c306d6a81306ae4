// Any processor: 16-byte vectors, left to clang.
#pragma once

#include "kernels/isa/generic.h"

namespace ingot::kernels {

using Isa = GenericIsa;
using FloatDot = MultiplyAddDot<float, 4>;
using WordDot = PairDot<4>;

}  // namespace ingot::kernels
