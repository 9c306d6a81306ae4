#include "device/links/cortex_m.h"

#include "codegen/toolchain.h"
#include "codegen/tools.h"
#include "device/links/serial.h"
#include "device/remote/socket_link.h"

namespace ingot {
namespace {

// QEMU runs on when its standard input ends. A shell therefore ends it when a second socket closes, which that does
// however this process ends. The multiplexer, here without an escape character, has a buffer that makes the serial
// port seven times faster.
constexpr const char* kScript = R"(exec 5<&0
qemu-system-arm -machine "$0" -nodefaults -display none -icount shift=0 -kernel /proc/self/fd/3 \
  -chardev stdio,id=line,mux=on -echr 256 -serial chardev:line <&5 &
exec <&4 >&- 5<&-
read -r never
kill -KILL $!
wait)";

class Emulator final : public ProcessLink {
 public:
  Emulator(const char* machine, const Descriptor& firmware, std::pair<Descriptor, Descriptor> lifeline)
      : ProcessLink({"/bin/sh", "-c", kScript, machine}, {&firmware, &lifeline.second}),
        lifeline_(std::move(lifeline.first)) {}

  void cut() override {
    ProcessLink::cut();
    lifeline_.cut();
  }

 private:
  SocketLink lifeline_;
};

}  // namespace

Blob emulated_firmware(const std::string& cpu) {
  const std::filesystem::path port = shipped_sources() / "ports/cortex-m";
  return compile_and_link(
      find_target(cpu),
      {.source = "#include \"ports/cortex-m/agent.cpp\"\n#include \"ports/cortex-m/boards/mps.cpp\"\n",
       .compile_flags = {"-Os", "-fno-pic", "-DINGOT_COUNTS_INSTRUCTIONS"},
       .link_flags = {"-T", port / "boards/mps.ld", "-T", port / "agent.ld", "--gc-sections"}});
}

std::unique_ptr<Link> start_emulated_board(const std::string& cpu, const Blob& firmware) {
  const Descriptor file = memory_file(firmware.bytes);
  if (!find_program("qemu-system-arm")) throw MissingProgram("there is no program qemu-system-arm");
  return std::make_unique<Emulator>(cpu == "cortex-m4" ? "mps2-an386" : "mps3-an547", file, socket_pair());
}

std::unique_ptr<Link> connect_qemu_cortex_m(const std::string& cpu, std::chrono::milliseconds timeout) {
  constexpr int kBaud = 115'200;  // QEMU has no speed; this sets how soon a frame is repeated.
  return over_serial_line(start_emulated_board(cpu, emulated_firmware(cpu)), kBaud, timeout);
}

}  // namespace ingot
