#include "device/bindings.h"

#include <algorithm>

#include "device/driver.h"
#include "graph/error.h"

namespace ingot {
namespace {

constexpr int32_t kUnset = -1;

std::string label_of(const Description& network, size_t place) {
  return fmt::format("{} \"{}\"", place < network.inputs.size() ? "input" : "output", tensor_at(network, place).name);
}

const Ints& sizes_of(const Binding& tensor) {
  const auto* host = std::get_if<Tensor>(&tensor);
  return host ? host->sizes() : std::get<DeviceTensor>(tensor).sizes();
}

size_t room_of(const Binding& tensor) {
  const auto* host = std::get_if<Tensor>(&tensor);
  return host ? host->bytes().size() : std::get<DeviceTensor>(tensor).room();
}

size_t bound_bytes(const ProgramTensor& declared) {
  size_t bytes = size_of(declared.dtype);
  for (const int64_t bound : declared.bounds) bytes *= bound;
  return bytes;
}

bool fits(const ProgramTensor& declared, const Ints& sizes) {
  if (sizes.size() != declared.bounds.size()) return false;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] < declared.lows[axis] || sizes[axis] > declared.bounds[axis]) return false;
  }
  return true;
}

void set_extents(const Description& network, size_t input, const Ints& sizes, std::span<int32_t> extents) {
  const std::vector<int>& slots = network.inputs[input].slots;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (slots[axis] < 0) continue;
    int32_t& extent = extents[slots[axis]];
    if (extent != kUnset && extent != sizes[axis]) {
      const auto first = std::ranges::find_if(
          network.inputs, [&](const ProgramTensor& other) { return std::ranges::count(other.slots, slots[axis]); });
      fail("axis {} of {} is {}, but must match input \"{}\", which has {} for that dimension", axis,
           label_of(network, input), sizes[axis], first->name, extent);
    }
    extent = static_cast<int32_t>(sizes[axis]);
  }
}

// Bytes of the host's address space, or of one block of device memory.
struct Footprint {
  const Memory* block;
  uintptr_t begin;
  uintptr_t end;

  Footprint(const Binding& tensor, const ProgramTensor& declared)
      : block(nullptr), begin(reinterpret_cast<uintptr_t>(host_address_of(tensor))) {
    if (const auto* placed = std::get_if<DeviceTensor>(&tensor); placed && begin == 0) {
      block = &placed->buffer().memory();
      begin = placed->offset();
    }
    end = begin + std::min(room_of(tensor), bound_bytes(declared));
  }

  bool meets(const Footprint& other) const {
    return block == other.block && std::max(begin, other.begin) < std::min(end, other.end);
  }
};

}  // namespace

const ProgramTensor& tensor_at(const Description& network, size_t place) {
  return place < network.inputs.size() ? network.inputs[place] : network.outputs[place - network.inputs.size()];
}

void check_binding(const Description& network, const Device& device, size_t place, const Binding& tensor) {
  const auto label = [&] { return label_of(network, place); };
  const ProgramTensor& declared = tensor_at(network, place);
  const auto* placed = std::get_if<DeviceTensor>(&tensor);
  if (placed && placed->buffer().driver() != device.driver()) fail("{} lies on another device", label());

  const DType dtype = placed ? placed->dtype() : std::get<Tensor>(tensor).dtype();
  if (dtype != declared.dtype) fail("{} must be {}, but is {}", label(), name_of(declared.dtype), name_of(dtype));
  if (reinterpret_cast<uintptr_t>(host_address_of(tensor)) & (size_of(dtype) - 1)) {
    fail("{} must be aligned to its element type", label());
  }
  if (place >= network.inputs.size()) {
    if (room_of(tensor) >= bound_bytes(declared)) return;
    fail("{} needs room for {} ({} bytes), but has {}", label(), describe_shape(declared), bound_bytes(declared),
         room_of(tensor));
  }
  if (!fits(declared, sizes_of(tensor))) {
    fail("{} must have the shape {}, but has {}", label(), describe_shape(declared),
         describe(to_shape(sizes_of(tensor))));
  }
}

void check_bindings(const Description& network, const Device& device, std::span<const Binding> tensors,
                    std::span<int32_t> extents) {
  std::ranges::fill(extents, kUnset);
  for (size_t place = 0; place < tensors.size(); ++place) {
    check_binding(network, device, place, tensors[place]);
    if (place < network.inputs.size()) set_extents(network, place, sizes_of(tensors[place]), extents);
  }
  std::ranges::replace(extents, kUnset, 0);
}

void check_usable(const Description& network, std::span<const Binding> tensors) {
  for (size_t place = 0; place < tensors.size(); ++place) {
    if (std::holds_alternative<std::monostate>(tensors[place])) fail("{} is not bound", label_of(network, place));
    if (place < network.inputs.size()) continue;
    const Footprint written(tensors[place], tensor_at(network, place));
    for (size_t other = 0; other < place; ++other) {
      if (written.meets({tensors[other], tensor_at(network, other)})) {
        fail("{} overlaps {}", label_of(network, place), label_of(network, other));
      }
    }
  }
}

bool overlap(const Binding& a, const ProgramTensor& a_declared, const Binding& b, const ProgramTensor& b_declared) {
  return Footprint(a, a_declared).meets({b, b_declared});
}

}  // namespace ingot
