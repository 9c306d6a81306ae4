#include "device/links/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "device/remote/socket_link.h"

namespace ingot {
namespace {

using namespace std::chrono_literals;

constexpr std::pair<int, speed_t> kSpeeds[] = {{9600, B9600},       {19200, B19200},    {38400, B38400},
                                               {57600, B57600},     {115200, B115200},  {230400, B230400},
                                               {460800, B460800},   {921600, B921600},  {1000000, B1000000},
                                               {2000000, B2000000}, {3000000, B3000000}};

class Terminal final : public Link {
 public:
  Terminal(const std::string& path, int baud)
      : port_(::open(path.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC), "open " + path) {
    termios mode{};
    if (::tcgetattr(port_.number(), &mode) != 0) fail("{} is not a serial port", path);
    if (::flock(port_.number(), LOCK_EX | LOCK_NB) != 0) fail("{} is in use", path);
    ::cfmakeraw(&mode);
    mode.c_iflag &= ~IXOFF;
    mode.c_cflag = (mode.c_cflag & ~(CSTOPB | CRTSCTS)) | CLOCAL | CREAD;
    ::cfsetspeed(&mode, std::ranges::find(kSpeeds, baud, &std::pair<int, speed_t>::first)->second);
    if (::tcsetattr(port_.number(), TCSANOW, &mode) != 0) fail_to("set up " + path);
    ::tcflush(port_.number(), TCIOFLUSH);
  }

  size_t send_some(std::span<const std::byte> from, Clock::time_point limit) override {
    return move(POLLOUT, limit, [&] { return ::write(port_.number(), from.data(), from.size()); });
  }

  size_t receive_some(std::span<std::byte> to, Clock::time_point limit) override {
    return move(POLLIN, limit, [&] { return ::read(port_.number(), to.data(), to.size()); });
  }

  // The lock goes now, so that a new link can open while this one is still held.
  void cut() override {
    cut_ = true;
    ::flock(port_.number(), LOCK_UN);
  }

 private:
  // Nothing wakes a wait on a terminal from another thread, so it looks up now and then.
  template <class Transfer>
  size_t move(short events, Clock::time_point limit, Transfer transfer) {
    while (!cut_) {
      const ssize_t moved = transfer();
      if (moved > 0) return moved;
      if (moved == 0 || (errno != EAGAIN && errno != EINTR)) fail("the serial port has gone");
      if (Clock::now() >= limit) return 0;
      wait_for(port_, events, std::min(limit, Clock::now() + 50ms));
    }
    fail("the serial port was closed");
  }

  Descriptor port_;
  std::atomic<bool> cut_ = false;
};

}  // namespace

int baud_named(std::string_view text) {
  std::string known;
  for (const auto& [baud, code] : kSpeeds) {
    if (text == std::to_string(baud)) return baud;
    known += fmt::format(" {}", baud);
  }
  fail("a serial port has no speed \"{}\"; the speeds are{}", text, known);
}

std::unique_ptr<Link> open_terminal(const std::string& path, int baud) {
  return std::make_unique<Terminal>(path, baud);
}

}  // namespace ingot
