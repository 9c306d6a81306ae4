#pragma once

namespace ingot::qemu {

// A guest that preads 8 bytes of this file, at any offset of its own, gets its calling thread's instruction count.
constexpr int kCounterFile = 3;

}  // namespace ingot::qemu
