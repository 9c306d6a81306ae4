// Element-wise arithmetic on constants of any shape, at compile time. Broadcast constants stay compact.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace ingot {

// Returns the F64 constant of `function` applied to each element.
Value transform_constant(const Value& x, const std::function<double(double)>& function);

bool all_elements_satisfy(const Value& x, const std::function<bool(double)>& predicate);

// Returns infinity if an element is NaN.
double get_max_magnitude(const Value& x);

}  // namespace ingot
