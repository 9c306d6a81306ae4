#include "passes/passes.h"

namespace ingot {

Graph optimize(Graph graph, const ArithmeticCapabilities& capabilities) {
  graph = merge_duplicates(graph);
  // Later passes match neighbours, which views would keep apart.
  graph = merge_duplicates(sink_views(graph));
  // Zero padding between a Dequantize and a window would keep the two apart.
  graph = keep_integers(fold_padding(graph));
  // Again after keep_integers, which turns the padding of a quantised tensor into its zero point.
  graph = fold_padding(graph);
  // Before lower_requantization and fold_scales, so that tables hold the model's exact arithmetic.
  graph = tabulate(graph);
  // After tabulate, which makes an activation a function of one use of its operand.
  graph = drop_dead_channels(graph);
  graph = stage_reductions(graph);
  // Before fold_scales, which rounds products of scales to float32.
  graph = lower_requantization(graph, capabilities);
  return merge_duplicates(fold_scales(graph));
}

}  // namespace ingot
