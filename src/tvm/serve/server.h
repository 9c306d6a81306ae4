// `ingot serve`: offers a device to TVM's RPC clients and to Ingot's `tcp://`.
#pragma once

#include <cstdint>
#include <string>

namespace ingot::tvm {

struct ServerOptions {
  std::string device = "cpu";
  int threads = 0;
  std::string address = "127.0.0.1";
  std::string key_file;  // Empty for the one that `tcp://` looks in.
  int max_clients = 8;
  uint64_t max_packet_bytes = 1 << 30;
  int idle_seconds = 3600;
  std::string tracker;  // Empty for none.
  std::string tracker_key;
};

// Prints its address, and serves until SIGINT, SIGTERM or SIGHUP. It forks, so the process should do nothing else.
void serve(const ServerOptions& options);

}  // namespace ingot::tvm
