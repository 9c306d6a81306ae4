// The functions that a TVM client looks up by name.
#pragma once

#include <filesystem>

#include "tvm/serve/value.h"

namespace ingot::tvm {

// What one client works with.
struct Workplace {
  std::function<const Device&()> device;  // Opens it on first use.
  std::filesystem::path folder;
  uint64_t max_packet_bytes;
};

// Null for an unknown name. `place` outlives the function.
FunctionPointer find_global(const Workplace& place, std::string_view name);

}  // namespace ingot::tvm
