// A buffer of an agent.
#pragma once

#include "device/driver.h"
#include "device/remote/connection.h"

namespace ingot {

class RemoteMemory final : public Memory {
 public:
  // Scope::Shared means shared if the link can do that, and else global.
  RemoteMemory(std::shared_ptr<Connection> connection, size_t bytes, size_t alignment, rpc::Scope scope);
  RemoteMemory(const RemoteMemory&) = delete;
  RemoteMemory& operator=(const RemoteMemory&) = delete;
  ~RemoteMemory() override;

  uint32_t handle() const { return handle_; }

  std::byte* host_address() const override { return shared_.get(); }
  void write(std::span<const std::byte> from, size_t offset) override;
  void read(std::span<std::byte> to, size_t offset) override;
  void copy_from(Memory& from, size_t from_offset, size_t offset, size_t bytes) override;

 private:
  std::shared_ptr<Connection> connection_;
  std::shared_ptr<std::byte> shared_;
  uint32_t handle_;
};

inline uint32_t handle_of(const Buffer& buffer) { return static_cast<RemoteMemory&>(buffer.memory()).handle(); }

}  // namespace ingot
