// A processor that runs networks, and its memory.
//
// Every object here keeps alive what it needs, so they may be released in any order. Failures are Errors.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor.h"
#include "runtime/features.h"

namespace ingot {

class Driver;
class Memory;

inline constexpr std::string_view kGlobalScope = "global";
inline constexpr std::string_view kVtcmScope = "global.vtcm";

struct DeviceOptions {
  int threads = 0;  // Workers that share one run; 0 for as many as the device has processors.
  // How long a remote device may stay silent, unless it is running a task and cannot report on it.
  std::chrono::milliseconds timeout = std::chrono::seconds(60);
};

struct DeviceAttributes {
  std::string name;
  std::string target;  // The best target to compile for, as find_target() takes it.
  Processor processor{};
  int threads = 1;
  int pointer_bits = 64;
  int64_t memory_bytes = 0;  // 0 if unknown.
  int64_t fast_bytes = 0;    // Of the scope "global.vtcm"; 0 if there is none.
  std::string counter;       // What Sample::count counts: "instructions", "packets", "cycles", or "" for nothing.
  bool emulated = false;     // If so, its times say nothing about real hardware.
};

// A block of a device's memory. Every copy is checked against its bounds.
class Buffer {
 public:
  Buffer(std::shared_ptr<Driver> driver, std::shared_ptr<Memory> memory, size_t size, std::string_view scope);

  size_t size() const { return size_; }
  const std::string& scope() const { return scope_; }
  // Where the host can reach the bytes without a copy, else null.
  std::byte* host_address() const;

  void check_range(size_t offset, size_t bytes) const;
  void write(std::span<const std::byte> from, size_t offset = 0) const;
  void read(std::span<std::byte> to, size_t offset = 0) const;
  // `from` may lie on any device, and may overlap.
  void copy_from(const Buffer& from, size_t from_offset, size_t offset, size_t bytes) const;
  // Call after writing through host_address(), and before reading through it, respectively.
  void flush() const;
  void invalidate() const;

  const std::shared_ptr<Driver>& driver() const { return driver_; }
  // Refuses a buffer from before the last reset.
  Memory& memory() const;

 private:
  friend class Device;

  std::shared_ptr<Driver> driver_;
  std::shared_ptr<Memory> memory_;
  size_t size_;
  std::string scope_;
};

// A dense tensor in a Buffer. Copies are the same tensor: a run that writes one sets the sizes of all.
class DeviceTensor {
 public:
  DeviceTensor(Buffer buffer, DType dtype, Ints sizes, size_t offset = 0);

  const Buffer& buffer() const { return buffer_; }
  size_t offset() const { return offset_; }
  DType dtype() const { return dtype_; }
  const Ints& sizes() const { return *sizes_; }
  size_t room() const { return buffer_.size() - offset_; }
  // Refuses sizes that do not fit the room.
  void resize(const Ints& sizes) const;

  // Takes over the sizes of `from`, whose type must match.
  void write(const Tensor& from) const;
  Tensor read() const;

 private:
  Buffer buffer_;
  size_t offset_;
  DType dtype_;
  std::shared_ptr<Ints> sizes_;
};

// A handle: copies are the same device. Safe to use from several threads.
class Device {
 public:
  // "cpu", "ssh://user@host", "qemu:aarch64" and so on; see docs/devices.md.
  explicit Device(std::string_view name = "cpu", const DeviceOptions& options = {});
  explicit Device(std::shared_ptr<Driver> driver);

  const DeviceAttributes& attributes() const;

  // Filled with zeros. `alignment` is a power of two.
  Buffer allocate(size_t bytes, std::string_view scope = kGlobalScope, size_t alignment = 128) const;
  DeviceTensor allocate_tensor(DType dtype, const Ints& sizes, std::string_view scope = kGlobalScope) const;
  // Short-lived memory of unspecified content, which returns to a pool when it is released.
  Buffer workspace(size_t bytes, std::string_view scope = kGlobalScope) const;
  // The caller's own memory, which `data` keeps alive. Only for a device in this address space.
  Buffer wrap(std::shared_ptr<std::byte> data, size_t bytes) const;

  // Returns when all tasks triggered so far have ended.
  void synchronize() const;
  // Starts afresh, after a crash too. Buffers and executables made before are stale: using them is an Error.
  void reset() const;

  const std::shared_ptr<Driver>& driver() const { return driver_; }

 private:
  std::shared_ptr<Driver> driver_;
};

struct DeviceListing {
  std::string name;  // Or a pattern, such as "ssh://USER@HOST".
  bool available;
  std::string detail;  // What it is, or why it cannot be reached.
};

// Every kind of device. Contacts no other machine.
std::vector<DeviceListing> list_devices();

}  // namespace ingot
