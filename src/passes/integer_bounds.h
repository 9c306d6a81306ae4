// Bounds on the magnitude of integer values, for any input.
#pragma once

#include "graph/graph.h"

namespace ingot {

// Bounds the exact accumulators of an integer Conv or MatMul. A result of 2^31 or more means that they may wrap.
double compute_accumulator_bound(const Node& product);

double compute_integer_bound(const Value& x);

}  // namespace ingot
