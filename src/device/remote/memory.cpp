#include "device/remote/memory.h"

namespace ingot {

RemoteMemory::RemoteMemory(std::shared_ptr<Connection> connection, size_t bytes, size_t alignment, rpc::Scope scope)
    : connection_(std::move(connection)) {
  uint64_t token = 0;
  if (scope == rpc::Scope::Shared) {
    if (std::optional<SharedBlock> block = connection_->share(bytes, alignment)) {
      shared_ = std::move(block->data);
      token = block->token;
    } else {
      scope = rpc::Scope::Global;
    }
  }
  try {
    handle_ = connection_->call(rpc::Function::Allocate, {bytes, alignment, static_cast<uint64_t>(scope), token});
  } catch (const AgentRefusal& refusal) {
    fail("the device cannot allocate {} bytes in \"{}\": {}", bytes,
         scope == rpc::Scope::Fast ? kVtcmScope : kGlobalScope, refusal.what());
  }
}

RemoteMemory::~RemoteMemory() {
  try {
    connection_->call(rpc::Function::Release, {handle_});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the memory went with the agent.
  }
}

void RemoteMemory::write(std::span<const std::byte> from, size_t offset) {
  connection_->check_process();
  shared_ ? Memory::write(from, offset) : connection_->write(handle_, offset, from);
}

void RemoteMemory::read(std::span<std::byte> to, size_t offset) {
  connection_->check_process();
  shared_ ? Memory::read(to, offset) : connection_->read(handle_, offset, to);
}

void RemoteMemory::copy_from(Memory& from, size_t from_offset, size_t offset, size_t bytes) {
  connection_->call(rpc::Function::Copy,
                    {static_cast<RemoteMemory&>(from).handle_, from_offset, handle_, offset, bytes});
}

}  // namespace ingot
