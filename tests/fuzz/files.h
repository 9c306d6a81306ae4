// Feeds any bytes to what reads users' files. An Error is a refusal, and is fine; anything else is a finding.
#pragma once

#include <cstddef>
#include <span>

#include "graph/graph.h"

namespace ingot::fuzz {

// Imports an ONNX or TFLite model. Free axes get a range of sizes, and inputs that decide shapes get ones.
Graph import_any(std::span<const std::byte> file);
// Goes on to C++, for a target that the file's length picks.
void generate_any(std::span<const std::byte> file);
// Reads a .npy file, and checks that writing and reading the tensor again changes nothing.
void read_npy(std::span<const std::byte> file);
// Reads one of TVM's libraries, graphs or parameter blobs. It runs none of a library's code.
void read_tvm(std::span<const std::byte> file);

}  // namespace ingot::fuzz
