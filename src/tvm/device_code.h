// Kernel libraries on any device but `cpu`. An agent loads only network binaries, so the library travels inside one.
#pragma once

#include "device/binary.h"
#include "device/device.h"
#include "tvm/library.h"

namespace ingot::tvm {

// `program` has a Plan for its weights, and no source. Needs clang.
std::shared_ptr<const Binary> device_code(const KernelLibrary& library, const Program& program,
                                          const DeviceAttributes& device);

}  // namespace ingot::tvm
