// A graph as a list of steps that read and write buffers.
#pragma once

#include <map>

#include "codegen/schedule/access.h"
#include "codegen/schedule/fuse.h"

namespace ingot {

struct MemoryBlock {
  enum class Home : uint8_t { Weights, Arena, State, Tensor, Fast };
  Home home;
  int64_t bytes;
  int64_t offset = 0;              // In its region, once planned. For a Tensor, the index in Frame::tensors.
  Tensor data;                     // Of weights.
  bool takes_input_place = false;  // An input for which the arena has room, until its last use.
  int64_t input_place = 0;         // That room's offset, once planned.

  bool takes_arena() const { return home == Home::Arena || takes_input_place; }
  int64_t arena_offset() const { return takes_input_place ? input_place : offset; }
};

// How a step in a chain follows the chain's cursor t, which counts rows of the chain's last step.
// Having reached t, the step has made its rows up to rate * t + lead.
struct StripRows {
  int64_t height;
  int64_t rate = 1;
  int64_t lead = 0;
  int64_t first = 0;      // A worker that starts at t needs its rows from rate * t + first.
  int64_t kept = 0;       // Rows that outlive a strip, if the step writes to a window.
  bool windowed = false;  // Its buffer holds only the rows of one strip, and those kept.
  int axis = 1;           // Of the rows. The chain runs once for each index of the axes before it.
};

struct Step {
  enum class Kind : uint8_t {
    Compute,       // Stores `root` at `target`. Without members it is a copy.
    DefineExtent,  // Sets `extent` from the scalar `root`.
    BeginLoop,     // Counts in `extent` up to `trips`, while the scalar `root` is true.
    EndLoop,
  };
  Kind kind = Kind::Compute;
  Value root;
  Group group;
  Access target{Access::kComputed};
  std::map<uint64_t, Access> operands;  // Of each value that is read from memory, by its serial.
  Dim extent;
  Dim trips;
  std::optional<StripRows> strip;
  int totals = Access::kComputed;  // The buffer that carries a reduction of rows from strip to strip.

  const Access& access_of(const Value& operand) const { return operands.at(operand->serial); }
  // Null for a step of plain loops.
  const Kernel* kernel() const { return group.call ? group.call->as<op::Call>()->kernel.get() : nullptr; }
  // Those read, then the one written.
  std::vector<int> buffers() const;
};

// Steps [first, last] run together, `rows` rows of the last at a time, each worker on its own part of the image.
struct Chain {
  int first;
  int last;
  int64_t rows;
  // A buffer that only the first step still reads. The last writes over its spent rows, and the result is then moved.
  std::optional<int> borrowed;
};

struct Schedule {
  std::vector<MemoryBlock> buffers;
  std::vector<Step> steps;
  std::vector<Chain> chains;
  int extent_count;  // The graph's, and one for each loop.

  // Whether `step` copies a next state into the state region. Such steps come last, and are in no chain.
  bool writes_state(const Step& step) const {
    return step.target.buffer != Access::kComputed && buffers[step.target.buffer].home == MemoryBlock::Home::State;
  }
};

struct Lifetime {
  int first;
  int last;
};

// The steps during which each buffer must hold its data; {-1, -1} for one that no step uses.
std::vector<Lifetime> lifetimes_of(const Schedule& schedule);

// Views cost nothing where strides can express them, and producers write straight into concatenations and outputs.
Schedule make_schedule(const Graph& graph);

}  // namespace ingot
