// Links to Hexagon DSPs.
#pragma once

#include "device/links/linux.h"

namespace ingot {

// The agent as Hexagon code under qemu-user.
std::unique_ptr<Link> connect_qemu_hexagon();
// This machine's compute DSP, through libcdsprpc.so.
std::unique_ptr<Link> connect_fastrpc();
// The agent for ssh and adb that stands for the board's DSP.
Blob fastrpc_bridge(const BoardSystem& system);

}  // namespace ingot
