// Graph to graph. Every pass keeps the outputs within the accuracy guarantees, and knows no target.
#pragma once

#include "graph/graph.h"
#include "passes/arithmetic_capabilities.h"

namespace ingot {

// Makes one node of those that compute the same thing.
[[nodiscard]] Graph merge_duplicates(const Graph& graph);

// Moves transposes and reshapes later, where they cancel. This is what keeps images channels-last between layers.
[[nodiscard]] Graph sink_views(const Graph& graph);

// Turns float operations on dequantised operands into integer ones: products, pools, sums, gathers and concatenation.
[[nodiscard]] Graph keep_integers(const Graph& graph);

// Folds explicit padding into the window that follows it.
[[nodiscard]] Graph fold_padding(const Graph& graph);

// Replaces costly functions of one 8-bit tensor by tables.
[[nodiscard]] Graph tabulate(const Graph& graph);

// Stops computing channels that the next integer product multiplies by zero alone. In floats they could be infinite.
[[nodiscard]] Graph drop_dead_channels(const Graph& graph);

// Computes 8-bit requantisation in fixed point; see fixed_point_plan.h.
[[nodiscard]] Graph lower_requantization(const Graph& graph, const ArithmeticCapabilities& capabilities);

// Folds scales and offsets into each other and into weights.
[[nodiscard]] Graph fold_scales(const Graph& graph);

// Turns whole-image pools into reductions, and large reductions into two stages, of which workers share the first.
// Widens the accumulators of long scattered sums.
[[nodiscard]] Graph stage_reductions(const Graph& graph);

// All of these, in order.
[[nodiscard]] Graph optimize(Graph graph, const ArithmeticCapabilities& capabilities = {});

// For targets whose vectors hold no floats: quantises the model's inputs with integer instructions, exactly.
[[nodiscard]] Graph lower_input_quantization(const Graph& graph);

// Whether a quantised model's bytes would be the same on every target but for its transcendental functions.
bool needs_portable_math(const Graph& graph);

}  // namespace ingot
