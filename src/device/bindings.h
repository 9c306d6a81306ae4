// Checks tensors against what a network declares.
#pragma once

#include <span>

#include "device/executable.h"

namespace ingot {

// Refuses bindings of which one is missing, or an output overlaps another.
void check_usable(const Description& network, std::span<const Binding> tensors);

// Refuses a tensor that could never serve in this place: inputs count from 0, and outputs follow them.
void check_binding(const Description& network, const Device& device, size_t place, const Binding& tensor);

// Checks each input and output at its present sizes, and fills the extents that the inputs set.
// Allocates nothing unless it refuses.
void check_bindings(const Description& network, const Device& device, std::span<const Binding> tensors,
                    std::span<int32_t> extents);

// Input or output `place`.
const ProgramTensor& tensor_at(const Description& network, size_t place);

// Whether the network could touch the same byte through both, which are bound in places that these describe.
bool overlap(const Binding& a, const ProgramTensor& a_declared, const Binding& b, const ProgramTensor& b_declared);

}  // namespace ingot
