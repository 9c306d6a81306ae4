// The FastRPC interface of Ingot's skeleton library. It carries the bytes of the agent's protocol.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace ingot::fastrpc {

constexpr char kSkeletonFile[] = "libingot_skel.so";
constexpr char kSkeletonUri[] = "file:///libingot_skel.so?ingot_skel_handle_invoke&_modver=1.0&_dom=cdsp";

// FastRPC's remote_arg.
union Argument {
  struct {
    void* data;
    size_t bytes;
  } buffer;
  uint64_t handle;
};

// FastRPC's word for a method and its numbers of arguments, which come in this order.
constexpr uint32_t signature(uint32_t method, uint32_t inputs, uint32_t outputs, uint32_t input_handles = 0,
                             uint32_t output_handles = 0) {
  return method << 24 | inputs << 16 | outputs << 8 | input_handles << 4 | output_handles;
}

// The DSP's loader makes the first two calls itself.
constexpr uint32_t kOpen = signature(0, 2, 0, 0, 1);
constexpr uint32_t kClose = signature(1, 0, 0, 1, 0);
// (the int32_t descriptor of a mapped block of kSessionBytes) starts an agent that lives in that block.
constexpr uint32_t kStart = signature(2, 1, 0);
// (uint32_t milliseconds to wait, bytes for the agent) gives (an Exchanged, bytes from the agent).
constexpr uint32_t kExchange = signature(3, 2, 2);

struct Exchanged {
  uint32_t taken;
  uint32_t given;
  uint32_t idle;  // Nonzero: the agent will say nothing until it gets more.
};

constexpr size_t kSessionBytes = 512 << 10;
constexpr size_t kMaxExchangeBytes = 128 << 10;

// Starts the session's block. The block outlives a crash of the DSP's process, and so tells how far a task got.
struct Trail {
  uint32_t running;
  uint32_t call_offset;  // Of a uint32_t in the block, as the next is.
  uint32_t step_offset;
};

// From AEEStdErr.h. The DSP adds kDspErrors to its codes.
enum Error : uint32_t {
  kNoMemory = 0x2,
  kUnableToLoad = 0x6,
  kBadState = 0xD,
  kBadParameter = 0xE,
  kUnsupported = 0x14,
  kNoSuchProcess = 39,
  kInvalidDomain = 0x39,
  kInvalidDevice = 0x3B,
  kNoSuchFile = 0x45,
  kConnectionReset = 104,
  kUnsupportedCall = 0x6C,
  kConnectionRefused = 0x72,
  kUnsignedModule = 0x81,
  kDspErrors = 0x80000400,
};

// From remote.h.
constexpr int kComputeDomain = 3;
constexpr int kMapByDescriptor = 2;
enum Request : uint32_t { kThreadParameters = 1, kUnsignedModules = 2, kKillProcess = 6 };

}  // namespace ingot::fastrpc
