#pragma once

#include "graph/build.h"

namespace ingot::lower {

// As `loop`, but with no condition among the carried values. One or two trips are unrolled.
Values iterate(const Dim& trips, const Values& carried, const LoopBody& body);

// x at the iteration along an axis, which may be empty, as that of a loop of no trips is.
Value step_of(const Value& x, const Value& iteration, int axis = 0);

}  // namespace ingot::lower
