#pragma once

#include <cstdint>
#include <string>

#include "codegen/target.h"

namespace ingot {

// The most stack that `ingot_entry` of this source can take on a 32-bit Arm target: clang's frame sizes, added up
// along the deepest chain of calls. Calls through pointers are not followed.
int64_t stack_depth(const std::string& source, const Target& target);

}  // namespace ingot
