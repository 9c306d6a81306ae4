// Places blocks whose lifetimes are known in one region.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/program.h"

namespace ingot {

// Sets each block's offset to a multiple of `alignment`, and gives the size of the region.
int64_t plan_memory(std::vector<ProgramBuffer>& blocks, int64_t alignment);

// Whether no two blocks that are alive together share a byte. It shares no logic with the planner.
bool is_free_of_overlaps(const std::vector<ProgramBuffer>& blocks);

}  // namespace ingot
