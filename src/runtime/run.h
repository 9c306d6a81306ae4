// One run of a network: what it takes and how it ended. The enumeration and Sample cross the wire.
#pragma once

#include <stdint.h>

#include "runtime/frame.h"

namespace ingot {

enum class Status : uint32_t { Done, IndexOutOfRange, ExtentOverBound, Deadline };

constexpr const char* explain(Status status) {
  switch (status) {
    case Status::Done:
      return "no fault";
    case Status::IndexOutOfRange:
      return "an index is out of range";
    case Status::ExtentOverBound:
      return "a size that depends on the data passed the bound that the network was compiled for";
    default:
      return "the deadline passed";
  }
}

struct RunResult {
  Status status;
  uint32_t step;  // Where it failed.
};

// Measured on the device.
struct Sample {
  int64_t nanoseconds;
  int64_t count;  // What the device counts, over all workers. Waiting for each other is left out.
};

struct Run {
  const uint8_t* file;  // The network binary, checked, aligned and executable.
  uint8_t* arena;
  uint8_t* scratch;
  uint8_t* fast;
  uint8_t* state;
  void* const* tensors;
  int32_t* extents;

  uint64_t deadline;  // By port::nanoseconds(), or 0. It is looked at between steps.
  Sample* total;      // If set, the whole run is added to it.
  Sample* steps;      // If set, each step is added to its own.
  Entry entry;        // If set, a copy of the file's code runs from here.
};

}  // namespace ingot
