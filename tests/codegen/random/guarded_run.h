// Runs a compiled graph so that any access outside its buffers faults, and any read of unwritten memory shows.
#pragma once

#include <span>

#include "codegen/files.h"
#include "codegen/program.h"

namespace ingot::testing {

// Which end of each buffer touches a page that cannot be accessed.
enum class Guard : uint8_t { Before, After };

// Inputs and weights are read-only. All other memory starts with every bit set, which is NaN in floats.
std::vector<Tensor> run_guarded(const Program& program, const Blob& binary, std::span<const Tensor> inputs,
                                uint32_t workers, Guard guard);

}  // namespace ingot::testing
