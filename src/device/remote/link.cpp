#include "device/remote/link.h"

#include "graph/error.h"

namespace ingot {

void send_all(Link& link, std::span<const std::byte> from, std::chrono::milliseconds timeout) {
  while (!from.empty()) {
    const size_t sent = link.send_some(from, Clock::now() + timeout);
    if (sent == 0) fail("it took no data for {} ms", timeout.count());
    from = from.subspan(sent);
  }
}

void receive_all(Link& link, std::span<std::byte> to, std::chrono::milliseconds timeout) {
  while (!to.empty()) {
    const size_t got = link.receive_some(to, Clock::now() + timeout);
    if (got == 0) fail("it did not answer for {} ms", timeout.count());
    to = to.subspan(got);
  }
}

}  // namespace ingot
