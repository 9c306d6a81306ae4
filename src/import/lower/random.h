// Random numbers. Each call adds a count of runs to the graph's states, so every run draws anew, and the runs after a
// load or a reset draw the same on every target.
#pragma once

#include "graph/build.h"

namespace ingot::lower {

// F32 in [0, 1).
Value random_uniform(Graph& graph, const Shape& shape, std::optional<uint32_t> seed);
// F32 of mean 0 and variance 1.
Value random_normal(Graph& graph, const Shape& shape, std::optional<uint32_t> seed);
// I64 [batch, samples]: classes, drawn by the softmax of logits [batch, classes].
Value random_classes(Graph& graph, const Value& logits, const Dim& samples, std::optional<uint32_t> seed);

}  // namespace ingot::lower
