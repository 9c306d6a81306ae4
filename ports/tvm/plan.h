// A list of calls to kernels in TVM's calling convention up to 0.19. Its layout is the same for every processor.
#pragma once

#include <stdint.h>

namespace ingot::tvm {

// TVM's codes for the types of arguments and results.
enum class TypeCode : int32_t {
  Int = 0,
  Unsigned = 1,
  Float = 2,
  Handle = 3,
  Null = 4,
  Tensor = 7,
  Bool = 15,
};

union Word {
  uint64_t bits;
  void* pointer;
};

// DLPack's DLDataType.
struct ElementType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
};

// Where a tensor lies, if not in one of the caller's tensors.
constexpr int32_t kInArena = -1;
constexpr int32_t kInLibrary = -2;

struct ArgumentRecord {
  TypeCode type;
  int32_t place;
  uint64_t value;  // A number's bits, or a tensor's offset from its place.
  int32_t device_type;
  int32_t rank;
  ElementType element;
  uint32_t first_size;  // Among the plan's sizes.
};

struct CallRecord {
  uint64_t function;      // Its offset in the library; 0 copies the first argument to the second.
  uint64_t copied_bytes;  // Of such a copy.
  uint32_t first_argument;
  uint32_t arguments;
};

// Followed by its CallRecords, ArgumentRecords and int64_t sizes. The Frame's weights are a Plan.
// The Frame's tensors are a pool for workspaces, a pool of VTCM, the caller's tensors and the Ending.
// Its two extents are the sizes of the pools.
struct Plan {
  uint32_t calls;
  uint32_t arguments;
  uint32_t tensors;         // The caller's.
  uint32_t most_arguments;  // Of one call.
};

constexpr uint32_t kPools = 2;

// The arena starts with the state of the run, and then room for each argument of a call.
constexpr uint32_t kStateBytes = 256;
constexpr uint32_t kBytesPerArgument = 64;

struct CallResult {
  uint64_t value;  // A handle counts from the start of the library.
  TypeCode type;
  uint32_t reserved;
};

constexpr int32_t kNoFailure = -1;
constexpr int32_t kCannotRun = -2;

// Followed by a CallResult for each call that succeeded.
struct Ending {
  int32_t failed_call;  // Or one of the above.
  int32_t status;       // What that call returned.
  char message[504];
};

// What a device needs to relocate a library. It lies just after the weights, and its Fixups follow it.
// Offsets count from the start of the network binary.
struct Linkage {
  uint64_t library;
  uint32_t first_initializer;  // The place of an array of pointers to functions.
  uint32_t initializers;
  uint32_t fixups;
  uint32_t is_linked;
  uint64_t state;  // Room for the address of the run's state.
};

// The pointer at `place` gets the address of `target`.
struct Fixup {
  uint32_t place;
  uint32_t target;
};

static_assert(sizeof(ArgumentRecord) == 32 && sizeof(CallRecord) == 24 && sizeof(Linkage) == 32);

}  // namespace ingot::tvm
