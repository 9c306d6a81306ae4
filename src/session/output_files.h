// Keeps the files that a command writes apart from those that it reads.
#pragma once

#include <filesystem>
#include <vector>

#include "codegen/compile.h"

namespace ingot {

using Paths = std::vector<std::filesystem::path>;

// Throws an Error if one of `output_paths` is, by any path or link, another output, one of `input_paths`, `model`, or
// a file that is loaded with `model`. Empty paths, and outputs that are not regular files, are ignored.
void check_output_paths(const Paths& output_paths, const Model& model, const ImportOptions& options,
                        const Paths& input_paths = {});

}  // namespace ingot
