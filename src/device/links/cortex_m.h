// QEMU's Cortex-M boards, with the agent as their firmware.
#pragma once

#include <string>

#include "codegen/files.h"
#include "device/remote/link.h"

namespace ingot {

// `cpu` is "cortex-m4" or "cortex-m55" throughout.

// An ELF file.
Blob emulated_firmware(const std::string& cpu);

// QEMU with the board's serial port on its standard streams.
std::unique_ptr<Link> start_emulated_board(const std::string& cpu, const Blob& firmware);

std::unique_ptr<Link> connect_qemu_cortex_m(const std::string& cpu, std::chrono::milliseconds timeout);

}  // namespace ingot
