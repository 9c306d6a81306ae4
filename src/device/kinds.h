// The table of device kinds: a new one is a row in kinds.cpp.
#pragma once

#include <memory>
#include <string_view>

#include "device/device.h"
#include "device/remote/link.h"

namespace ingot {

std::shared_ptr<Driver> open_driver(std::string_view name, const DeviceOptions& options);

// A new link to the agent of any device but `cpu`, before its Hello: for a proxy, or to watch the traffic.
std::unique_ptr<Link> open_link(std::string_view name, const DeviceOptions& options = {});

}  // namespace ingot
