// A model that TVM compiled for its graph executor, as an Executable.
#pragma once

#include "device/executable.h"
#include "tvm/graph_json.h"
#include "tvm/library.h"

namespace ingot::tvm {

struct GraphOptions {
  Parameters parameters;  // These, and those linked into the library, are no inputs of the executable.
  // What kernels are told that tensors lie on, unless the graph says. By default it follows the processor.
  std::optional<int32_t> device_type;
};

Executable graph_executable(const Device& device, const LibraryPointer& library, const KernelGraph& graph,
                            const GraphOptions& options = {});

// NAME.so with all its parameters. Its graph is `graph_file` if one is given, else its own or NAME.json beside it.
// NAME.params beside it is read unless the library has its own graph.
Executable open_model(const Device& device, const Blob& library, const std::string& name,
                      const std::filesystem::path& graph_file = {});

// Refuses data of another type or shape.
void write_parameter(const DeviceTensor& to, std::string_view name, const Parameter& parameter);

}  // namespace ingot::tvm
