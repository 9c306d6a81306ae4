// A serial port as a line of raw bytes.
#pragma once

#include <string>
#include <string_view>

#include "device/remote/link.h"

namespace ingot {

// Refuses a speed that ports do not have.
int baud_named(std::string_view text);

// Eight bits, no parity, one stop bit and no flow control. Other users of Ingot are locked out meanwhile.
std::unique_ptr<Link> open_terminal(const std::string& path, int baud);

}  // namespace ingot
