// Far ends on this machine. Each starts on first use and lasts until the tests end.
#pragma once

#include <filesystem>
#include <string>

#include "device/remote/socket_link.h"

namespace ingot::test {

// A real OpenSSH server on loopback, with keys of its own.
std::string ssh_device();
// A script in adb's place, which checks its arguments and runs the command here.
std::string adb_device();
// Where both put the agent and the binaries.
std::filesystem::path board_folder();

struct Listener {
  Listener();

  Descriptor socket;
  int port;  // On 127.0.0.1.
};
// Puts the stand-ins of fastrpc/ in place of Qualcomm's library and DSP, for this process and its children.
void install_dsp_stand_in();

}  // namespace ingot::test
