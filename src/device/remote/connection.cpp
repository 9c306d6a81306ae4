#include "device/remote/connection.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "codegen/process_local.h"

namespace ingot {
namespace {

using namespace std::chrono_literals;
using rpc::Code;
using rpc::Type;

constexpr size_t kBufferBytes = 64 << 10;
constexpr size_t kMaxMessageBytes = 4096;
// How long after its deadline a task may take to stop by itself, at the end of a step. Then the agent is ended.
constexpr auto kGrace = 500ms;

const char* explain(rpc::Crash crash) {
  switch (crash) {
    case rpc::Crash::Instruction:
      return "an illegal instruction";
    case rpc::Crash::Bus:
      return "a bus error";
    case rpc::Crash::Arithmetic:
      return "an arithmetic fault";
    case rpc::Crash::Access:
      return "a bad memory access";
    case rpc::Crash::Dsp:
      return "an exception in the DSP";
    default:
      return "a trap";
  }
}

// The value of a CallFunc's result; for bytes, their number.
uint64_t read_result(rpc::PacketReader& packet, Type expected) {
  const rpc::Values values = packet.read_values();
  packet.require(values.count == 2 && values.types[1] == expected, "a result has the wrong type");
  return values.values[1];
}

std::string read_message(rpc::PacketReader& packet) {
  packet.read_values();
  std::string text(std::min<uint64_t>(packet.remaining(), kMaxMessageBytes), '\0');
  packet.read(text.data(), text.size());
  packet.skip_rest();
  return text;
}

rpc::Values integers(std::initializer_list<uint64_t> numbers) {
  rpc::Values values{.count = static_cast<int32_t>(numbers.size())};
  std::ranges::copy(numbers, values.values);
  return values;
}

}  // namespace

Connection::Connection(std::unique_ptr<Link> link, std::chrono::milliseconds timeout)
    : link_(std::move(link)), fork_generation_(os::get_fork_generation()), timeout_(timeout), incoming_(kBufferBytes) {}

// A forked child leaks the link, whose destructor would end the parent's session.
Connection::~Connection() {
  if (fork_generation_ != os::get_fork_generation()) std::ignore = link_.release();
}

void Connection::check_process() const {
  if (fork_generation_ != os::get_fork_generation())
    fail("the device belongs to the process that this one was forked from: open it again");
}

void Connection::cut() {
  check_process();
  link_->cut();
}

std::optional<SharedBlock> Connection::share(size_t bytes, size_t alignment) {
  check_process();
  std::optional<SharedBlock> block = link_->share(bytes, alignment);
  if (!block) return block;
  // Only this process may release the block: a forked child would free its parent's memory.
  const auto owner = std::make_shared<ProcessLocal<std::shared_ptr<std::byte>>>();
  **owner = block->data;
  return SharedBlock{{owner, block->data.get()}, block->token};
}

template <class Send, class Read>
void Connection::exchange(Send send_request, Code expected, Read read_reply) {
  check_process();
  const std::scoped_lock lock(mutex_);
  if (!lost_.empty()) fail("the device was lost earlier ({}). Reset it or open it again", lost_);
  patience_ = timeout_;
  progress_ = nullptr;
  give_up_at_ = Clock::time_point::max();
  try {
    send_request();
    flush();
    for (bool answered = false; !answered;) {
      await_reply();
      rpc::PacketReader packet(*this);
      if (packet.code() == Code::Exception) throw AgentRefusal(read_message(packet));
      if (packet.code() == Code::Report && progress_) {
        const rpc::Crash crash = progress_->emplace(packet.read<rpc::Report>()).crash;
        if (crash != rpc::Crash::None) fail("the agent crashed on {}", explain(crash));
      } else if (packet.require(packet.code() == expected, "a reply has the wrong code")) {
        read_reply(packet);
        answered = true;
      }
      packet.require(packet.remaining() == 0, "a reply has bytes to spare");
      if (packet.error()) fail("the other end does not speak Ingot's protocol: {}", packet.error());
    }
  } catch (const AgentRefusal&) {
    throw;
  } catch (const std::exception& error) {
    lost_ = error.what();
    link_->cut();
    throw;
  }
}

// A task may be silent for long if its agent sends no reports, but not past its deadline.
// What has already arrived is read even then, as it may be this process that was held up.
void Connection::await_reply() {
  if (!unread_.empty()) return;
  const Clock::time_point now = Clock::now();
  const bool may_be_silent = progress_ && !reports_progress_;
  const Clock::time_point limit = may_be_silent ? give_up_at_ : std::min(give_up_at_, now + patience_);
  unread_ = std::span(incoming_).first(link_->receive_some(incoming_, limit));
  if (!unread_.empty()) return;
  if (limit == give_up_at_) fail("the deadline passed and the task did not stop, so the agent was ended");
  fail("the agent did not answer for {} ms", patience_.count());
}

bool Connection::receive(void* to, size_t bytes) {
  for (std::span wanted(static_cast<std::byte*>(to), bytes); !wanted.empty();) {
    if (unread_.empty() && wanted.size() >= kBufferBytes) {
      receive_all(*link_, wanted, patience_);
      break;
    }
    if (unread_.empty()) unread_ = std::span(incoming_).first(link_->receive_some(incoming_, Clock::now() + patience_));
    if (unread_.empty()) fail("the agent broke off its answer for {} ms", patience_.count());
    const size_t part = std::min(wanted.size(), unread_.size());
    std::memcpy(wanted.data(), unread_.data(), part);
    wanted = wanted.subspan(part);
    unread_ = unread_.subspan(part);
  }
  return true;
}

void Connection::send(const void* from, size_t bytes) {
  const std::span data(static_cast<const std::byte*>(from), bytes);
  if (outgoing_.size() + bytes > kBufferBytes) flush();
  if (bytes > kBufferBytes) {
    send_all(*link_, data, patience_);
  } else {
    outgoing_.insert(outgoing_.end(), data.begin(), data.end());
  }
}

void Connection::flush() {
  send_all(*link_, outgoing_, patience_);
  outgoing_.clear();
}

rpc::Hello Connection::greet(int threads) {
  rpc::Hello hello{};
  const rpc::Values arguments = integers({rpc::kProtocolVersion, static_cast<uint64_t>(threads)});
  exchange([&] { rpc::send_call(*this, rpc::Function::Hello, arguments); }, Code::Return,
           [&](rpc::PacketReader& packet) {
             read_result(packet, Type::Bytes);
             hello = packet.read<rpc::Hello>();
             packet.require(hello.threads >= 1 && hello.threads <= 0xFFFF && hello.counter <= rpc::Counter::Cycles,
                            "its description of itself is out of range");
             reports_progress_ = hello.report_ms != 0;
           });
  return hello;
}

uint64_t Connection::call(rpc::Function function, std::initializer_list<uint64_t> arguments) {
  uint64_t result = 0;
  exchange([&] { rpc::send_call(*this, function, integers(arguments)); }, Code::Return,
           [&](rpc::PacketReader& packet) { result = read_result(packet, Type::Int); });
  return result;
}

void Connection::write(uint32_t buffer, size_t offset, std::span<const std::byte> from) {
  const auto request = [&] {
    rpc::send_copy(*this, Code::CopyToRemote, {buffer, offset, from.size()});
    send(from.data(), from.size());
  };
  exchange(request, Code::Return, [](rpc::PacketReader& packet) { packet.read_values(); });
}

void Connection::read(uint32_t buffer, size_t offset, std::span<std::byte> to) {
  exchange([&] { rpc::send_copy(*this, Code::CopyFromRemote, {buffer, offset, to.size()}); }, Code::CopyAck,
           [&](rpc::PacketReader& packet) { packet.read(to.data(), to.size()); });
}

void Connection::trigger(std::span<const std::span<const std::byte>> parts, std::chrono::milliseconds deadline,
                         std::optional<rpc::Report>& progress,
                         const std::function<void(rpc::PacketReader&)>& read_task_result) {
  const auto request = [&] {
    progress_ = &progress;
    if (deadline != 0ms) patience_ = std::min(patience_, deadline + kGrace);
    uint64_t bytes = 0;
    for (const auto& part : parts) bytes += part.size();
    rpc::send_call(*this, rpc::Function::Trigger, {1, {Type::Bytes}, {bytes}});
    for (const auto& part : parts) send(part.data(), part.size());
    flush();
    if (deadline != 0ms) give_up_at_ = Clock::now() + deadline + kGrace;
  };
  exchange(request, Code::Return, [&](rpc::PacketReader& packet) {
    read_result(packet, Type::Bytes);
    read_task_result(packet);
  });
}

}  // namespace ingot
