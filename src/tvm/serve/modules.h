// Network binaries and TVM's libraries, as modules that a TVM client finds functions in.
#pragma once

#include "codegen/files.h"
#include "tvm/serve/value.h"

namespace ingot::tvm {

ModulePointer load_module(const Device& device, const Blob& file, const std::string& name);

// `tvm.graph_executor.create`. A network binary has its own graph, and passes over `graph_json`.
ModulePointer create_executor(std::string_view graph_json, const ModulePointer& module, DeviceId named);

}  // namespace ingot::tvm
