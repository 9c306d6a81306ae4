// The process that serves one client.
#pragma once

#include <filesystem>

#include "device/remote/socket_link.h"
#include "tvm/serve/server.h"

namespace ingot::tvm {

// Both follow the handshake, and return or throw when the client has gone or has been idle for too long.
void serve_tvm_client(Descriptor socket, const ServerOptions& options, const std::filesystem::path& folder);
void serve_ingot_client(Descriptor socket, const ServerOptions& options);

}  // namespace ingot::tvm
