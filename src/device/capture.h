// What a failed task leaves behind, so that `ingot run` can repeat it.
#pragma once

#include <span>
#include <string>

#include "device/executable.h"

namespace ingot {

// Writes the binary, the inputs among `tensors` and the failure into a new folder, if the options ask for that.
// Returns what to add to the failure's message: where the capture is, or why there is none.
std::string capture(const Binary& binary, const Device& device, std::span<const Binding> tensors,
                    const std::string& failure, const RunOptions& options);

}  // namespace ingot
