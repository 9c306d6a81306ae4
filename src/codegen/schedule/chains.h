// The strip scheduler: runs neighbouring steps a few rows at a time, so that whole images need not lie between them.
#pragma once

#include "codegen/schedule/schedule.h"
#include "codegen/target.h"

namespace ingot {

// Chains steps wherever that keeps what passes between them within `cache` bytes of fast memory.
void chain_for_speed(Schedule& schedule, const Target& target, int64_t cache);

// Chains as few steps as bring the bytes that are alive at once down to `bytes`, or as near as they can come.
void chain_for_space(Schedule& schedule, const Target& target, int64_t bytes);

}  // namespace ingot
