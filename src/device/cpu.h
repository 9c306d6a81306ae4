// The `cpu` device: networks run in this process, on its own memory.
#pragma once

#include <memory>
#include <string>

#include "device/driver.h"
#include "runtime/team.h"

namespace ingot {

std::shared_ptr<Driver> open_cpu(const DeviceOptions& options);
std::string describe_cpu();
bool is_cpu(const Device& device);

// Code in this process that is called as a network binary's is.
struct HostCode {
  Code code;
  size_t tensors;
  std::shared_ptr<const void> owner;
};

std::unique_ptr<Instance> instantiate_on_cpu(const Device& device, HostCode code, const InstanceMemory& memory);

}  // namespace ingot
