// The host's end of the protocol, over one link.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "device/remote/link.h"
#include "graph/error.h"
#include "rpc/wire.h"

namespace ingot {

// The agent turned a request down, and goes on serving.
class AgentRefusal : public Error {
 public:
  using Error::Error;
};

// Safe to use from several threads, which take turns. After any failure but a refusal the connection is lost for good.
class Connection final : private rpc::Stream {
 public:
  Connection(std::unique_ptr<Link> link, std::chrono::milliseconds timeout);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Throws in a forked child, which shares the link and its shared memory with its parent.
  void check_process() const;

  // The first request.
  rpc::Hello greet(int threads);
  // A function of integers that gives an integer.
  uint64_t call(rpc::Function function, std::initializer_list<uint64_t> arguments);
  void write(uint32_t buffer, size_t offset, std::span<const std::byte> from);
  void read(uint32_t buffer, size_t offset, std::span<std::byte> to);

  // Sends `parts` as the bytes of a task, and has `read_task_result` read those of its result.
  // `progress` follows the agent's reports, so after a failure it tells how far the task got.
  void trigger(std::span<const std::span<const std::byte>> parts, std::chrono::milliseconds deadline,
               std::optional<rpc::Report>& progress, const std::function<void(rpc::PacketReader&)>& read_task_result);

  // As Link's.
  void cut();
  std::optional<SharedBlock> share(size_t bytes, size_t alignment);

 private:
  // Sends a request and reads the reply, which has the code `expected`.
  template <class Send, class Read>
  void exchange(Send send_request, rpc::Code expected, Read read_reply);
  void await_reply();

  bool receive(void* to, size_t bytes) override;
  void send(const void* from, size_t bytes) override;
  void flush() override;

  std::unique_ptr<Link> link_;
  const uint32_t fork_generation_;
  const std::chrono::milliseconds timeout_;
  std::mutex mutex_;  // Guards all that follows.
  std::string lost_;  // Why, once it is.
  bool reports_progress_ = false;
  std::vector<std::byte> outgoing_;
  std::vector<std::byte> incoming_;
  std::span<std::byte> unread_;

  // Of the exchange under way.
  std::chrono::milliseconds patience_{};
  std::optional<rpc::Report>* progress_ = nullptr;  // Null unless it is a task.
  Clock::time_point give_up_at_;
};

}  // namespace ingot
