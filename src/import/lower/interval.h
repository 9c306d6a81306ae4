#pragma once

#include <cmath>

#include "graph/graph.h"

namespace ingot::lower {

struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

// Holds every element of x, for any inputs that cause neither NaN nor overflow.
Interval interval_of(const Value& x);

}  // namespace ingot::lower
