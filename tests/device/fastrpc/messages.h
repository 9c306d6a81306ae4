// What the stand-in for libcdsprpc.so says to the stand-in for a DSP, over that one's standard streams.
#pragma once

#include <stdint.h>

namespace ingot::test {

// The environment of the stand-in library: the DSP's program, and one of its own functions that is to fail.
constexpr char kDspProgramSetting[] = "STAND_IN_DSP";
constexpr char kFaultSetting[] = "STAND_IN_FAULT";

// All of rpcmem is descriptor 3. What passes for a block's descriptor is the number of its first page there.
constexpr uint32_t kRpcmemPageBytes = 64 << 10;
constexpr uint32_t kMaxArguments = 4;

// Followed by the input buffers. The answer is an Answer, and then the output buffers.
struct Command {
  enum Kind : uint32_t { Load, Invoke, Map, Unmap };
  Kind kind;
  uint32_t signature;
  uint64_t handle;  // Or a descriptor.
  uint32_t sizes[kMaxArguments];
};

struct Answer {
  uint64_t handle;
  int64_t code;
};

constexpr uint32_t inputs_of(uint32_t signature) { return signature >> 16 & 0xFF; }
constexpr uint32_t buffers_of(uint32_t signature) { return inputs_of(signature) + (signature >> 8 & 0xFF); }

}  // namespace ingot::test
