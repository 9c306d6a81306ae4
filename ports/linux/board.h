// The agent as a Linux or Android process.
#pragma once

#include "rpc/board.h"

namespace ingot::os {

// Speaks through two file descriptors. A port with more kinds of memory derives from this.
class LinuxBoard : public rpc::Board {
 public:
  struct Options {
    long input = 0;
    long output = 1;
    bool keeps_binaries = false;  // In the current folder.
    rpc::Counter counter = rpc::Counter::None;
  };

  explicit LinuxBoard(const Options& options) : options_(options) {}

  // Serves the host until it leaves or a network crashes, and then ends the process.
  [[noreturn]] void serve();

  bool receive(void* to, size_t bytes) override;
  void send(const void* from, size_t bytes) override;
  void flush() override;
  rpc::Hello describe() override;
  uint8_t* allocate(rpc::Scope scope, size_t bytes, size_t alignment, uint64_t token) override;
  void release(const rpc::Block& block) override;
  bool make_executable(const Network& network) override;
  void keep(const rpc::ContentHash& hash, const Network& network) override;
  bool recall(const rpc::ContentHash& hash, const rpc::Block& into) override;
  void set_running(bool running) override;

 private:
  // Small packets take one system call; what is larger passes by.
  static constexpr size_t kBufferBytes = 16 << 10;

  Options options_;
  size_t taken_ = 0;
  size_t received_ = 0;
  size_t unsent_ = 0;
  uint8_t incoming_[kBufferBytes];
  uint8_t outgoing_[kBufferBytes];
};

}  // namespace ingot::os
