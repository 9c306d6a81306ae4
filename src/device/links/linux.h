// Links to the static agent for Linux and Android. Each takes what follows its prefix in a device's name.
#pragma once

#include <string>

#include "codegen/files.h"
#include "codegen/target.h"
#include "device/remote/link.h"
#include "runtime/format.h"

namespace ingot {

// The architecture's base, so that one build serves all its processors.
Target base_target(format::Machine machine);

// Built from the shipped sources on first use, and then cached.
Blob linux_agent(format::Machine machine);

// What a board's shell says of it.
struct BoardSystem {
  format::Machine machine;
  bool android;
};

// Makes the program that is put on a board and speaks the protocol there.
using AgentBuilder = Blob (*)(const BoardSystem& system);
inline Blob static_agent(const BoardSystem& system) { return linux_agent(system.machine); }

// A child process on this machine.
std::unique_ptr<Link> connect_local();
// Under qemu-user, as one of QEMU's CPUs.
std::unique_ptr<Link> connect_qemu_aarch64(const std::string& cpu);
// [USER@]HOST[:PORT][/FOLDER]
std::unique_ptr<Link> connect_ssh(std::string_view address, std::chrono::milliseconds timeout,
                                  AgentBuilder build = static_agent);
// [SERIAL][/FOLDER]
std::unique_ptr<Link> connect_adb(std::string_view address, std::chrono::milliseconds timeout,
                                  AgentBuilder build = static_agent);

}  // namespace ingot
