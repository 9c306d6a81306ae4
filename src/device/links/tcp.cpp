#include "device/links/tcp.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstring>

#include "codegen/files.h"
#include "codegen/setting.h"
#include "graph/error.h"

namespace ingot {
namespace {

// Returns an error number.
int connect_within(const Descriptor& socket, const addrinfo& address, std::chrono::milliseconds timeout) {
  if (::connect(socket.number(), address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (wait_for(socket, POLLOUT, Clock::now() + timeout)) {
    ::getsockopt(socket.number(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  return error;
}

// The key travels in clear, so the one in the file never leaves this machine unasked.
std::string key_for(const Endpoint& endpoint) {
  if (const std::string_view key = setting("INGOT_KEY"); !key.empty()) return std::string(key);
  std::error_code error;
  if (!endpoint.is_loopback() || !std::filesystem::exists(key_file(), error)) return {};
  return read_key(key_file());
}

}  // namespace

Endpoint::Endpoint(std::string_view address) {
  if (const size_t colon = address.rfind(':'); colon != std::string_view::npos && !address.ends_with(']')) {
    port = address.substr(colon + 1);
    address = address.substr(0, colon);
  }
  host = address.starts_with('[') && address.ends_with(']') ? address.substr(1, address.size() - 2) : address;
  const bool is_number = !port.empty() && port.size() <= 5 && port.find_first_not_of("0123456789") == port.npos;
  if (host.empty() || !is_number || std::stoi(port) > 0xFFFF) fail("the form of an address is HOST[:PORT]");
}

std::shared_ptr<const addrinfo> Endpoint::resolve() const {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    throw Error(::gai_strerror(error));
  }
  return {found, ::freeaddrinfo};
}

void send_without_delay(const Descriptor& socket) {
  const int on = 1;
  ::setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Descriptor connect_to(const Endpoint& endpoint, std::chrono::milliseconds timeout) {
  const std::shared_ptr<const addrinfo> addresses = endpoint.resolve();
  int error = 0;
  for (const addrinfo* address = addresses.get(); address; address = address->ai_next) {
    const int number = ::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (number < 0 && errno == EAFNOSUPPORT && address->ai_next) continue;
    Descriptor socket(number, "make a socket");
    error = connect_within(socket, *address, timeout);
    if (error != 0) continue;
    send_without_delay(socket);
    return socket;
  }
  throw Error(std::strerror(error));
}

std::string read_key(const std::filesystem::path& file) {
  const std::string text(read_whole_file(file).text());
  return text.substr(0, text.find_first_of(" \r\n"));
}

std::filesystem::path key_file() {
  const std::filesystem::path folder = setting("XDG_CONFIG_HOME");
  return (folder.empty() ? std::filesystem::path(setting("HOME")) / ".config" : folder) / "ingot/key";
}

std::unique_ptr<Link> connect_tcp(std::string_view address, std::chrono::milliseconds timeout) {
  const Endpoint endpoint(address);
  auto link = std::make_unique<SocketLink>(connect_to(endpoint, timeout));
  const std::string greeting = fmt::format("client:{} {}", key_for(endpoint), kIngotClientOption);
  const int32_t head[] = {kHandshakeMagic, static_cast<int32_t>(greeting.size())};
  send_all(*link, std::as_bytes(std::span(head)), timeout);
  send_all(*link, std::as_bytes(std::span(greeting)), timeout);

  const int32_t answer = receive_record<int32_t>(*link, timeout);
  if (answer == kWrongKey) fail("the server refused the key. Set INGOT_KEY to the content of its key file");
  if (answer == kServerBusy) fail("the server has as many clients as it takes");
  const int32_t length = answer == kHandshakeMagic ? receive_record<int32_t>(*link, timeout) : -1;
  if (length < 0 || length > kMaxGreetingBytes) fail("what listens there is not `ingot serve`");
  std::vector<std::byte> server_name(length);
  receive_all(*link, server_name, timeout);
  return link;
}

}  // namespace ingot
