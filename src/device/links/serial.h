// Links to a microcontroller's serial port, real or emulated.
#pragma once

#include <string_view>

#include "device/remote/link.h"

namespace ingot {

// Makes a reliable link of a `line` that loses and damages bytes; see rpc/serial.h. Waits `timeout` for the board.
std::unique_ptr<Link> over_serial_line(std::unique_ptr<Link> line, int baud, std::chrono::milliseconds timeout);

// PATH[?baud=N]
std::unique_ptr<Link> connect_serial(std::string_view address, std::chrono::milliseconds timeout);

}  // namespace ingot
