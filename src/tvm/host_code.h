// Kernel libraries in this process.
//
// Ingot loads them itself, as it must for devices. With dlopen, their direct calls to TVM would need symbols that the
// whole process exports, and would clash with a TVM in the same Python.
#pragma once

#include "device/cpu.h"
#include "tvm/library.h"

namespace ingot::tvm {

// Null for a name that is none of TVM's callbacks.
void* host_callback(std::string_view name);

// A private copy of a library, relocated and initialised.
class HostImage {
 public:
  explicit HostImage(const KernelLibrary& library);
  HostImage(const HostImage&) = delete;
  HostImage& operator=(const HostImage&) = delete;
  ~HostImage();

  std::byte* start() const { return pages_.get(); }

 private:
  void* find_import(const std::string& name) const;
  void call_all(const std::vector<uint64_t>& places) const;

  std::vector<std::shared_ptr<void>> needed_;
  std::shared_ptr<std::byte> pages_;
  std::vector<uint64_t> finalizers_;
};

// Runs `plan`, the bytes of a Plan.
HostCode host_code(const LibraryPointer& library, std::vector<std::byte> plan);

}  // namespace ingot::tvm
