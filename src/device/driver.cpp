#include "device/driver.h"

#include <algorithm>
#include <cstring>

#include "graph/error.h"

namespace ingot {
namespace {

int64_t size_at(const ProgramTensor& tensor, size_t axis, std::span<const int32_t> extents) {
  return tensor.slots[axis] < 0 ? tensor.bounds[axis] : extents[tensor.slots[axis]];
}

}  // namespace

void Memory::write(std::span<const std::byte> from, size_t offset) {
  std::memmove(host_address() + offset, from.data(), from.size());
  flush();
}

void Memory::read(std::span<std::byte> to, size_t offset) {
  invalidate();
  std::memmove(to.data(), host_address() + offset, to.size());
}

void Memory::copy_from(Memory& from, size_t from_offset, size_t offset, size_t bytes) {
  from.invalidate();
  write({from.host_address() + from_offset, bytes}, offset);
}

std::shared_ptr<Memory> Driver::wrap(std::shared_ptr<std::byte> /*data*/) {
  fail("the device {} cannot use the host's memory: allocate a buffer on it", attributes_.name);
}

void Driver::check_generation(uint32_t generation, const char* what) const {
  if (generation != generation_) fail("the {} is stale: the device {} has been reset since", what, attributes_.name);
}

bool Driver::drop_workspaces() {
  std::list<Workspace> dropped;
  const std::scoped_lock lock(workspaces_->mutex);
  dropped.swap(workspaces_->idle);
  return !dropped.empty();
}

PendingTask::PendingTask(std::shared_ptr<Driver> driver) : driver_(std::move(driver)) {
  Driver::TaskTracker& tasks = *driver_->tasks_;
  const std::scoped_lock lock(tasks.mutex);
  sequence_number_ = ++tasks.triggered_count;
  tasks.pending.insert(sequence_number_);
}

PendingTask::~PendingTask() {
  Driver::TaskTracker& tasks = *driver_->tasks_;
  const std::scoped_lock lock(tasks.mutex);
  tasks.pending.erase(sequence_number_);
  tasks.task_ended.notify_all();
}

std::byte* host_address_of(const Binding& tensor) {
  if (const auto* host = std::get_if<Tensor>(&tensor)) return host->bytes().data();
  const auto& placed = std::get<DeviceTensor>(tensor);
  std::byte* start = placed.buffer().host_address();
  return start ? start + placed.offset() : nullptr;
}

Ints sizes_at(const ProgramTensor& tensor, std::span<const int32_t> extents) {
  Ints sizes(tensor.bounds.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = size_at(tensor, axis, extents);
  return sizes;
}

bool has_sizes(const ProgramTensor& tensor, std::span<const int32_t> extents, const Ints& sizes) {
  if (sizes.size() != tensor.bounds.size()) return false;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != size_at(tensor, axis, extents)) return false;
  }
  return true;
}

}  // namespace ingot
