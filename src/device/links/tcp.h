// The link to an `ingot serve`.
#pragma once

#include <filesystem>
#include <string_view>

#include "device/remote/socket_link.h"

struct addrinfo;

namespace ingot {

// TVM's handshake: each side sends the magic number, a length and a text, "client:KEY" or "server:KEY".
// A server refuses a key by sending kWrongKey alone.
constexpr int32_t kHandshakeMagic = 0xFF271;
constexpr int32_t kWrongKey = 0xFF273;
constexpr int32_t kServerBusy = 0xFF272;  // Only for a client that has the key. TVM reports a duplicate key.
constexpr int32_t kMaxGreetingBytes = 4096;
// Follows the key of a client that goes on to speak rpc/protocol.h. TVM's servers pass over such options.
constexpr std::string_view kIngotClientOption = "-ingot";

// Where a server on this machine keeps its key: ingot/key in the user's configuration folder.
std::filesystem::path key_file();
std::string read_key(const std::filesystem::path& file);

struct Endpoint {
  std::string host;
  std::string port = "9091";

  // HOST[:PORT], with an IPv6 address in brackets.
  explicit Endpoint(std::string_view address);

  bool is_loopback() const { return host == "localhost" || host == "127.0.0.1" || host == "::1"; }
  std::shared_ptr<const addrinfo> resolve() const;
};

Descriptor connect_to(const Endpoint& endpoint, std::chrono::milliseconds timeout);
void send_without_delay(const Descriptor& socket);

// HOST[:PORT]. The key is INGOT_KEY; for a server on a loopback address, key_file() serves too.
std::unique_ptr<Link> connect_tcp(std::string_view address, std::chrono::milliseconds timeout);

}  // namespace ingot
