// The files of --input: which input each belongs to, and how it becomes a tensor.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cli/commands.h"
#include "session/output_files.h"
#include "session/session.h"

namespace ingot::cli {

struct InputData {
  Tensor tensor;
  // Set for images and audio, whose values depend on the compiled input's quantisation. `tensor` then holds zeros.
  std::function<Tensor(const ProgramTensor& input)> convert;
};

// Returns the FILE of each `--input [NAME=]FILE`.
Paths get_input_paths(const Arguments& arguments);
// Returns the data for each of `inputs`, or nullopt where no file gives any. A file without a name goes to one of the
// first `positional_count` inputs.
std::vector<std::optional<InputData>> read_input_files(const std::vector<Signature>& inputs, size_t positional_count,
                                                       const Arguments& arguments);

}  // namespace ingot::cli
