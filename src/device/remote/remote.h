// A device that is an agent at the end of a link.
#pragma once

#include <string>

#include "device/device.h"
#include "device/remote/link.h"

namespace ingot {

// An `emulated` one gets a single worker unless the options ask for more.
std::shared_ptr<Driver> open_remote(std::string name, Connector connect, const DeviceOptions& options,
                                    bool emulated = false);

}  // namespace ingot
