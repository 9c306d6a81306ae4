// What a host and an agent say to each other: TVM's RPC in its encoding up to 0.19, with functions of our own.
// Everything is little-endian. docs/protocol.md is the overview.
#pragma once

#include <stdint.h>

#include "runtime/features.h"
#include "runtime/run.h"

namespace ingot::rpc {

// Changes with any record or function below.
constexpr uint32_t kProtocolVersion = 2;

enum class Code : int32_t {
  Shutdown = 1,
  InitServer = 2,
  CallFunc = 3,
  Return = 4,
  Exception = 5,
  CopyFromRemote = 6,
  CopyToRemote = 7,
  CopyAck = 8,
  GetGlobalFunc = 9,
  Report = 0x1000,  // Ours. It comes unasked, and only while a task runs.
};

enum class Type : int32_t { Int = 0, Handle = 3, Null = 4, String = 11, Bytes = 12 };

// Each value is the function's handle, which GetGlobalFunc also gives for its name. Arguments are integers.
enum class Function : uint64_t {
  // (version, threads) gives the bytes of a Hello. Releases all buffers. 0 threads leaves the choice to the agent.
  Hello = 1,
  // (bytes, alignment, Scope, token) gives a buffer of zeros: a checked handle, which is never 0.
  Allocate,
  // (buffer)
  Release,
  // (from, offset, to, offset, bytes)
  Copy,
  // (buffer, ContentHash) fills the buffer with the network binary stored under that hash, and loads it. Gives 1 if so.
  Recall,
  // (buffer, ContentHash) checks the network binary in the buffer and makes it executable. From then on it can only be
  // run. A board with storage stores it under that hash.
  Load,
  // (bytes of a Task) gives the bytes of a TaskResult.
  Trigger,
};

// In the order of Function.
inline constexpr const char* kFunctionNames[] = {"ingot.hello",  "ingot.allocate", "ingot.release", "ingot.copy",
                                                 "ingot.recall", "ingot.load",     "ingot.trigger"};

// The identity of a network binary, passed as two arguments. The host computes it from all of the file's bytes.
struct ContentHash {
  uint64_t high;
  uint64_t low;
};

enum class Scope : uint32_t {
  Global,
  Fast,
  Shared,  // Memory that the host made and the link lets the device reach; the token says where.
};

enum class Counter : uint32_t { None, Instructions, Packets, Cycles };

struct Hello {
  format::Machine machine;
  uint32_t pointer_bits;
  uint64_t features;
  uint64_t memory_bytes;
  uint64_t fast_bytes;
  uint32_t threads;
  Counter counter;
  uint32_t report_ms;  // How often a running task sends a Report; 0 if it does not.
  uint32_t reserved;
};

// Followed by each call: a CallRecord, the network's extents as int32_t, and a TensorPlace for each input and output.
// The data of an input that travels comes right after its place.
struct Task {
  uint32_t calls;
  uint32_t tensors;  // Over all calls, as the next is.
  uint32_t extents;
  uint32_t repeats;       // 1, unless there are run_samples.
  uint32_t deadline_ms;   // 0 for none.
  uint32_t run_samples;   // A buffer for a Sample of each repeat, or 0.
  uint32_t step_samples;  // A buffer for a Sample of each step, or 0.
};

// Buffers; 0 for a region of no bytes.
struct CallRecord {
  uint32_t network;
  uint32_t arena;
  uint32_t scratch;
  uint32_t fast;
  uint32_t state;
};

struct TensorPlace {
  uint32_t buffer;
  uint32_t travels;  // Nonzero: the data crosses the link with the task or its result.
  uint64_t offset;
};

// Followed, for each completed call, by its extents and the data of its outputs that travel.
struct TaskResult {
  uint32_t completed;
  RunResult result;  // Of the call after those.
};

// Why an agent is about to die. The values are Linux's signals; a DSP's process does not say why it died.
enum class Crash : uint32_t { None = 0, Instruction = 4, Trap = 5, Bus = 7, Arithmetic = 8, Access = 11, Dsp = 256 };

struct Report {
  uint32_t call;
  uint32_t step;
  Crash crash;
};

// A whole packet, so that a fault handler can send it with one write.
struct ReportPacket {
  uint64_t size = sizeof(Code) + sizeof(Report);
  Code code = Code::Report;
  Report report;
};

static_assert(sizeof(Hello) == 48 && sizeof(TensorPlace) == 16 && sizeof(ReportPacket) == 24);

}  // namespace ingot::rpc
