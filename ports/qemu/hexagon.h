// What the host and the Hexagon agent under QEMU agree on.
#pragma once

#include <stddef.h>

namespace ingot::qemu {

// The file whose pages both map. A block's token is its offset, a multiple of the guest's page size.
constexpr int kSharedFile = 3;
constexpr size_t kHexagonPageBytes = 64 << 10;
constexpr size_t kVtcmBytes = 256 << 10;  // As on v66.

}  // namespace ingot::qemu
