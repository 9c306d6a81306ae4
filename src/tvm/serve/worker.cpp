#include "tvm/serve/worker.h"

#include <sys/socket.h>

#include "device/kinds.h"
#include "ports/linux/board.h"
#include "tvm/serve/tvm_session.h"

namespace ingot::tvm {
namespace {

using std::chrono::milliseconds;

constexpr size_t kPieceBytes = 1 << 20;

// Memory grows only as data arrives.
void receive_packet(Link& link, uint64_t bytes, std::vector<std::byte>& packet, milliseconds timeout) {
  packet.clear();
  while (packet.size() < bytes) {
    const size_t piece = std::min<uint64_t>(bytes - packet.size(), kPieceBytes);
    packet.resize(packet.size() + piece);
    receive_all(link, std::span(packet).last(piece), timeout);
  }
}

void send_packet(Link& link, std::vector<std::byte> packet, milliseconds timeout) {
  const uint64_t size = packet.size();
  const Bytes head = std::as_bytes(std::span(&size, 1));
  packet.insert(packet.begin(), head.begin(), head.end());
  send_all(link, packet, timeout);
}

// Passes one packet on, a piece at a time. Returns its code.
rpc::Code relay_packet(Link& from, Link& to, milliseconds wait, milliseconds timeout) {
  const auto size = receive_record<uint64_t>(from, wait);
  if (size < sizeof(rpc::Code)) fail("a packet has no code");
  std::vector<std::byte> piece;
  receive_packet(from, std::min<uint64_t>(size, kPieceBytes), piece, timeout);
  const auto code = ByteReader(piece).read<rpc::Code>();
  ByteWriter start;
  start.write(size);
  start.append(piece);
  send_all(to, start.bytes, timeout);
  for (uint64_t left = size - piece.size(); left > 0; left -= piece.size()) {
    receive_packet(from, std::min<uint64_t>(left, kPieceBytes), piece, timeout);
    send_all(to, piece, timeout);
  }
  return code;
}

[[noreturn]] void be_the_agent(const Descriptor& socket, int idle_seconds) {
  const timeval limit{.tv_sec = idle_seconds};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket.number(), SOL_SOCKET, option, &limit, sizeof limit);
  os::LinuxBoard({.input = socket.number(), .output = socket.number()}).serve();
}

}  // namespace

void serve_tvm_client(Descriptor socket, const ServerOptions& options, const std::filesystem::path& folder) {
  const milliseconds idle = std::chrono::seconds(options.idle_seconds);
  SocketLink client(std::move(socket));
  std::optional<Device> device;
  const auto open = [&]() -> const Device& {
    return device ? *device : device.emplace(options.device, DeviceOptions{.threads = options.threads});
  };
  TvmSession session({open, folder, options.max_packet_bytes});
  for (std::vector<std::byte> request;;) {
    const auto size = receive_record<uint64_t>(client, idle);
    if (size == 0) continue;
    if (size > options.max_packet_bytes) {
      const std::string why =
          fmt::format("a packet of {} bytes passes --max-packet, {}", size, options.max_packet_bytes);
      // A client reads no reply until it has sent everything, so what is plausible is taken and dropped.
      if (size / 16 > std::max<uint64_t>(options.max_packet_bytes, 1 << 30)) throw Error(why);
      for (uint64_t left = size; left > 0; left -= request.size()) {
        receive_packet(client, std::min<uint64_t>(left, kPieceBytes), request, idle);
      }
      send_packet(client, session.refusal(why), idle);
      continue;
    }
    receive_packet(client, size, request, idle);
    std::optional<std::vector<std::byte>> reply = session.answer(request);
    if (!reply) return;
    send_packet(client, std::move(*reply), idle);
  }
}

void serve_ingot_client(Descriptor socket, const ServerOptions& options) {
  if (options.device == "cpu") be_the_agent(socket, options.idle_seconds);
  // The client has its own deadlines, and the server ends this process if the client leaves.
  constexpr milliseconds kTaskLimit = std::chrono::days(365);
  const milliseconds idle = std::chrono::seconds(options.idle_seconds);
  SocketLink client(std::move(socket));
  std::unique_ptr<Link> agent;
  try {
    agent = open_link(options.device);
  } catch (const Error& error) {
    std::vector<std::byte> hello;
    receive_packet(client, std::min<uint64_t>(receive_record<uint64_t>(client, idle), kPieceBytes), hello, idle);
    ByteWriter refusal;
    refusal.write(std::array{static_cast<int32_t>(rpc::Code::Exception), 1, static_cast<int32_t>(rpc::Type::String)});
    refusal.counted(bytes_of(error.what()));
    send_packet(client, refusal.bytes, idle);
    throw;
  }
  while (relay_packet(client, *agent, idle, idle) != rpc::Code::Shutdown) {
    while (relay_packet(*agent, client, kTaskLimit, idle) == rpc::Code::Report) {
    }
  }
}

}  // namespace ingot::tvm
