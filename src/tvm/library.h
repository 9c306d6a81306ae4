// A shared library of kernels that TVM compiled, up to version 0.19.
#pragma once

#include <set>

#include "codegen/files.h"
#include "codegen/process_local.h"
#include "tvm/elf.h"
#include "tvm/params.h"

namespace ingot::tvm {

class HostImage;

// What `relay.build(...).export_library()` stores beside the kernels.
struct Factory {
  std::string name;
  std::string graph;
  Parameters parameters;
};

// Native code, trusted as any library is. Opening one runs none of it.
class KernelLibrary {
 public:
  // `name` stands for it in messages.
  KernelLibrary(Blob file, std::string name);

  // Whether an ELF file is meant to be one, and not a network binary.
  static bool is_one(const Blob& file);

  const std::string& name() const { return name_; }
  // Its relocations include those that fill TVM's slots for callbacks.
  const SharedObject& object() const { return object_; }
  const std::optional<Factory>& factory() const { return factory_; }
  // The function's address in the library. "__tvm_main__" stands for its entry function.
  std::optional<uint64_t> find(std::string_view function) const;

  // Loads it into this process on first use.
  const HostImage& host_image() const;

  // Names all of `imports`, unless there are none.
  void refuse_imports(const std::set<std::string>& imports, std::string_view device) const;

 private:
  void read_modules(Bytes blob);

  Blob file_;
  std::string name_;
  SharedObject object_;
  std::optional<Factory> factory_;
  ProcessLocalMutex loading_;
  mutable std::shared_ptr<const HostImage> host_image_;
};

using LibraryPointer = std::shared_ptr<const KernelLibrary>;

}  // namespace ingot::tvm
