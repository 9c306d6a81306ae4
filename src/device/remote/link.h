// A way to reach an agent. It carries bytes, reliably and in order, and knows nothing of the protocol.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace ingot {

using Clock = std::chrono::steady_clock;

// Memory that both ends reach.
struct SharedBlock {
  std::shared_ptr<std::byte> data;
  uint64_t token;  // Tells the agent's Board::allocate where it is.
};

// One thread uses a link at a time. Destroying it ends whatever it started.
class Link {
 public:
  virtual ~Link() = default;

  // Both return how many bytes they moved, as soon as that is more than none, or 0 at `limit`.
  // A link that has closed is an Error, which gives the reason as far as it is known.
  virtual size_t send_some(std::span<const std::byte> from, Clock::time_point limit) = 0;
  virtual size_t receive_some(std::span<std::byte> to, Clock::time_point limit) = 0;

  // May be called from any thread. Makes waiting and later calls fail, and stops the agent.
  virtual void cut() = 0;

  // Zeros, from a link that can share memory with its device. Buffers of the scope "global" then need no copies.
  // May be called from any thread, as the block may be released on any.
  virtual std::optional<SharedBlock> share(size_t /*bytes*/, size_t /*alignment*/) { return std::nullopt; }
};

// Each waits `timeout` at most for the other end to take or give more.
void send_all(Link& link, std::span<const std::byte> from, std::chrono::milliseconds timeout);
void receive_all(Link& link, std::span<std::byte> to, std::chrono::milliseconds timeout);

template <class Record>
Record receive_record(Link& link, std::chrono::milliseconds timeout) {
  Record record{};
  receive_all(link, std::as_writable_bytes(std::span(&record, 1)), timeout);
  return record;
}

// Starts or finds an agent. It is called again each time the device is reset.
using Connector = std::function<std::unique_ptr<Link>()>;

}  // namespace ingot
