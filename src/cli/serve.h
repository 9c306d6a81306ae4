// The part of the command line that `ingot` shares with `ingot-serve`, which has no compiler.
#pragma once

#include <CLI/CLI.hpp>

#include "tvm/serve/server.h"

namespace ingot::cli {

inline void add_device(CLI::App& command, std::string& device, int& threads) {
  command.add_option("--device", device, "Where to run; see `ingot devices` (default: cpu)");
  command.add_option("--threads", threads, "Workers (default: one for each processor)")->check(CLI::Range(1, 1024));
}

inline void add_serve(CLI::App& command) {
  const auto options = std::make_shared<tvm::ServerOptions>();
  command.callback([options] { tvm::serve(*options); });
  add_device(command, options->device, options->threads);
  command.add_option("--listen", options->address, "Port 0 is any free one (default: 127.0.0.1:9091)")
      ->type_name("HOST[:PORT]");
  command.add_option("--key-file", options->key_file, "Made if it is missing (default: ~/.config/ingot/key)");
  command.add_option("--max-clients", options->max_clients, "At one time (default: 8)")->check(CLI::Range(1, 512));
  command.add_option("--max-packet", options->max_packet_bytes, "The largest upload or call (default: 1G)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(uint64_t{4096}, uint64_t{1} << 40).description(""))
      ->type_name("BYTES");
  command
      .add_option("--idle-timeout", options->idle_seconds, "Drop a client that is silent for this long (default: 3600)")
      ->check(CLI::Range(1, 365 * 86400).description(""))
      ->type_name("SECONDS");
  CLI::Option* tracker =
      command.add_option("--tracker", options->tracker, "Offer the device to everyone who can reach this TVM tracker")
          ->type_name("HOST:PORT");
  CLI::Option* label = command.add_option("--tracker-key", options->tracker_key, "What its clients ask for");
  tracker->needs(label);
  label->needs(tracker);
}

}  // namespace ingot::cli
