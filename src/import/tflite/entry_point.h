// Selects the subgraph that a signature names, and gives its inputs and outputs unique names.
#pragma once

#include <string>
#include <vector>

#include "import/tflite/model_file.h"

namespace ingot::tfl {

struct NamedTensor {
  int tensor_index;
  std::string name;   // Not empty, and unique among the inputs or among the outputs.
  std::string alias;  // The signature's name for the tensor if `name` is the tensor's own; else empty.
};

struct EntryPoint {
  const Subgraph& subgraph;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

std::vector<std::string> list_signature_names(const ModelFile& file);

// An empty `signature_name` selects subgraph 0, with the tensors' own names and the subgraph's order.
EntryPoint select_entry_point(const ModelFile& file, const std::string& signature_name);

}  // namespace ingot::tfl
