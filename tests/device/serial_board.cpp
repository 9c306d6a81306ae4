#include "tests/device/serial_board.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <random>

#include "device/links/cortex_m.h"
#include "ports/linux/system.h"

namespace ingot::test {
namespace {

using namespace std::chrono_literals;

const char* unlocked_name(const Descriptor& master) {
  ::unlockpt(master.number());
  return ::ptsname(master.number());
}

}  // namespace

SerialBoard::SerialBoard(std::string cpu)
    : cpu_(std::move(cpu)),
      master_(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC), "open a pseudo-terminal"),
      held_open_(::open(unlocked_name(master_), O_RDWR | O_NOCTTY | O_CLOEXEC), "open a pseudo-terminal") {
  press_reset();
}

std::string SerialBoard::name() const { return std::string("serial://") + unlocked_name(master_); }

void SerialBoard::press_reset() {
  cable_ = {};
  cable_ = std::jthread([this](const std::stop_token& stop) { relay(stop); });
}

void SerialBoard::relay(const std::stop_token& stop) {
  const std::unique_ptr<Link> board = start_emulated_board(cpu_, emulated_firmware(cpu_));
  std::mt19937 random(1);
  std::array<std::byte, 1024> buffer{};
  const auto carried = [&](ssize_t count) {
    std::vector<std::byte> bytes;
    for (const std::byte byte : std::span(buffer).first(std::max<ssize_t>(count, 0))) {
      const int period = harm_period_;
      if (period == 0 || random() % period != 0) {
        bytes.push_back(byte);
      } else if (++harmed_ % 2 == 0) {
        bytes.push_back(~byte);
      }
    }
    return bytes;
  };
  while (!stop.stop_requested()) {
    send_all(*board, carried(::read(master_.number(), buffer.data(), buffer.size())), 1min);
    const auto answer = carried(static_cast<ssize_t>(board->receive_some(buffer, Clock::now() + 2ms)));
    os::write_fully(master_.number(), answer.data(), answer.size());
  }
}

}  // namespace ingot::test
