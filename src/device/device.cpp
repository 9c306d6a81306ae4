#include "device/device.h"

#include <algorithm>
#include <bit>

#include "device/driver.h"
#include "device/kinds.h"
#include "graph/error.h"

namespace ingot {
namespace {

constexpr size_t kMaxAlignment = 1 << 21;
constexpr size_t kMaxIdleWorkspaces = 16;

void check_request(const DeviceAttributes& device, size_t bytes, std::string_view scope, size_t alignment) {
  if (scope != kGlobalScope && (scope != kVtcmScope || device.fast_bytes == 0)) {
    fail("the device {} has no memory scope \"{}\", only \"{}\"{}", device.name, scope, kGlobalScope,
         device.fast_bytes == 0 ? "" : fmt::format(" and \"{}\"", kVtcmScope));
  }
  if (!std::has_single_bit(alignment) || alignment > kMaxAlignment) {
    fail("an alignment is a power of two up to {}, and {} is not", kMaxAlignment, alignment);
  }
  if (bytes >= Network::kMaxBytes || std::bit_width(bytes) > device.pointer_bits) {
    fail("{} bytes do not fit the {}-bit address space of the device {}", bytes, device.pointer_bits, device.name);
  }
}

}  // namespace

Device::Device(std::string_view name, const DeviceOptions& options) : driver_(open_driver(name, options)) {}

Device::Device(std::shared_ptr<Driver> driver) : driver_(std::move(driver)) {}

const DeviceAttributes& Device::attributes() const { return driver_->attributes(); }

Buffer Device::allocate(size_t bytes, std::string_view scope, size_t alignment) const {
  check_request(attributes(), bytes, scope, alignment);
  const uint32_t generation = driver_->generation_;
  std::shared_ptr<Memory> memory;
  try {
    memory = driver_->allocate(bytes, scope, alignment);
  } catch (const Error&) {
    if (!driver_->drop_workspaces()) throw;
    memory = driver_->allocate(bytes, scope, alignment);
  }
  memory->generation = generation;
  return {driver_, std::move(memory), bytes, scope};
}

DeviceTensor Device::allocate_tensor(DType dtype, const Ints& sizes, std::string_view scope) const {
  Ints factors = sizes;
  factors.push_back(size_of(dtype));
  return {allocate(count_of(factors), scope), dtype, sizes};
}

Buffer Device::workspace(size_t bytes, std::string_view scope) const {
  std::list<Driver::Workspace> taken;
  {
    const std::scoped_lock lock(driver_->workspaces_->mutex);
    auto& idle = driver_->workspaces_->idle;
    const auto fit = std::ranges::find_if(idle, [&](const Driver::Workspace& candidate) {
      return candidate.scope == scope && candidate.bytes >= bytes && candidate.bytes / 2 <= bytes &&
             candidate.memory->generation == driver_->generation_;
    });
    if (fit != idle.end()) taken.splice(taken.end(), idle, fit);
  }
  if (taken.empty()) taken.push_back({allocate(bytes, scope).memory_, bytes, std::string(scope)});

  Memory* memory = taken.front().memory.get();
  auto give_back = [driver = driver_, taken = std::move(taken)](Memory*) mutable {
    const std::scoped_lock lock(driver->workspaces_->mutex);
    auto& idle = driver->workspaces_->idle;
    idle.splice(idle.begin(), taken);
    if (idle.size() > kMaxIdleWorkspaces) taken.splice(taken.end(), idle, std::prev(idle.end()));
  };
  return {driver_, std::shared_ptr<Memory>(memory, std::move(give_back)), bytes, scope};
}

Buffer Device::wrap(std::shared_ptr<std::byte> data, size_t bytes) const {
  if (!data) fail("a buffer cannot wrap a null pointer");
  std::shared_ptr<Memory> memory = driver_->wrap(std::move(data));
  memory->generation = driver_->generation_;
  return {driver_, std::move(memory), bytes, kGlobalScope};
}

void Device::synchronize() const {
  Driver::TaskTracker& tasks = *driver_->tasks_;
  std::unique_lock lock(tasks.mutex);
  const uint64_t last = tasks.triggered_count;
  tasks.task_ended.wait(lock, [&] { return tasks.pending.empty() || *tasks.pending.begin() > last; });
}

void Device::reset() const {
  ++driver_->generation_;
  driver_->restart();
  driver_->drop_workspaces();
}

}  // namespace ingot
