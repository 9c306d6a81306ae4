// Measures the compiler's alternatives on a device.
#pragma once

#include "codegen/compile.h"
#include "device/device.h"

namespace ingot {

// The network that runs quickest on the device, with its threads. The cache remembers the choices.
Blob compile_tuned(const Model& model, const Target& target, CompileOptions options, const Device& device);

}  // namespace ingot
