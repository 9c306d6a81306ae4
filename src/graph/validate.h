// What a legal node is.
#pragma once

#include "graph/graph.h"

namespace ingot {

constexpr int kMaxRank = 16;
// Kernels index with 32 bits.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - 1;
// Of a tensor that is read as a list of sizes, axes or indices while compiling.
constexpr int64_t kMaxListElements = 1 << 20;

// Throws an Error that gives what was expected and what was found. `make` calls it, so every graph is legal.
void validate(const Node& node);

// [N, H', W', channels] for a window over x.
Shape windowed_shape(const Shape& x, const Window& window, const Dim& channels);

}  // namespace ingot
