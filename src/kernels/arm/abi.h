// Clang calls the helpers of Arm's run-time ABI for what a core has no instruction for. A network imports nothing,
// so this folder defines them, and the linker drops those that are not used.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Helpers take floats in integer registers, whatever the rest of the program does.
#define INGOT_ARM_HELPER extern "C" [[gnu::weak, gnu::pcs("aapcs")]]
