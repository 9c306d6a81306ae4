// The host's side of Function::Trigger.
#pragma once

#include "device/remote/memory.h"

namespace ingot {

// `network` is a buffer that the agent has loaded `binary` in.
std::unique_ptr<Instance> make_remote_instance(std::shared_ptr<Connection> connection,
                                               std::shared_ptr<const Binary> binary,
                                               std::shared_ptr<RemoteMemory> network, const InstanceMemory& memory);

}  // namespace ingot
