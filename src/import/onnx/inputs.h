// The shapes of a model's inputs, from what it declares and what the user gives.
#pragma once

#include "import/import.h"
#include "import/onnx/model.h"

namespace ingot::onnx {

// Which free dimensions with a range are one extent, beside those of one name and range.
struct Sharing {
  bool by_range = false;                         // All that have the same range.
  std::vector<std::pair<int, int>> equal_slots;  // Those that have these slots otherwise, if they have the same range.
};

// Adds the inputs and their extents to `graph`. A refusal lists every input at fault, one a line.
void add_inputs(Graph& graph, const std::vector<ValueDef>& inputs, const ImportOptions& options,
                const Sharing& sharing);

}  // namespace ingot::onnx
