// Gives every buffer its place in a region.
#pragma once

#include "codegen/emit/functions.h"

namespace ingot {

// Returns the alignment in bytes of each buffer in the arena and the state region.
int64_t get_buffer_alignment(const Target& target);

// Sets the buffers' offsets, and the program's weights, region sizes and memory map.
// Gives the offset of each step's scratch memory: in the arena for a target without threads, else 0.
std::vector<int64_t> lay_out_memory(Schedule& schedule, const std::vector<StepFunction>& functions,
                                    const Target& target, Program& program);

}  // namespace ingot
