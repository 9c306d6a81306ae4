// The boundary between the runtime and generated code. Any change here is a new format version.
#pragma once

#include <stdint.h>

namespace ingot {

// Every region of a Frame starts at a multiple of this. Inputs and outputs need only their element's alignment.
constexpr uint32_t kRegionAlignment = 128;

enum class Fault : uint32_t {
  None,
  IndexOutOfRange,  // A gather or scatter met a bad index, and used the nearest good one.
  ExtentOverBound,  // A data-dependent size passed the bound that memory was planned for, and was cut to it.
};

// One run of a network, shared by all its workers.
struct Frame {
  const uint8_t* weights;
  uint8_t* arena;        // Activations. Nothing in it outlives a run.
  uint8_t* scratch;      // `workers` slices, each of the description's scratch_bytes.
  uint8_t* fast;         // `workers` slices, each of the description's fast_bytes: VTCM, or else any memory.
  uint8_t* state;        // Kept between runs. All zeros is the initial state.
  void* const* tensors;  // Inputs, then outputs: dense, row-major at their true extents, not overlapping.
  int32_t* extents;      // The caller fills the slots that inputs name; the network fills those of outputs.
  uint32_t workers;

  // A barrier, which all workers call after `step` where the next step needs it. All get the same answer:
  // false abandons the run. With one worker it is called only when `trace` or `cancel` is set.
  bool (*sync)(Frame* frame, uint32_t worker, uint32_t step);
  void* team;                // For `sync`.
  uint32_t trace;            // Nonzero: call `sync` after every step, so that it can take times.
  volatile uint32_t cancel;  // Set from any thread; `sync` decides on it.

  volatile uint32_t step;  // The step that worker 0 has reached.
  volatile Fault fault;    // The caller clears it; a faulty run goes on safely to its end.
  volatile uint32_t fault_step;
};

// The network binary's entry point, `ingot_entry`. Each worker calls it once a run, all at the same time.
// The outputs are complete when all calls have returned. It sets up and releases AMX tile state by itself.
using Entry = void (*)(Frame* frame, uint32_t worker);

}  // namespace ingot
