// What it takes to load a little-endian ELF shared object, for any of Ingot's processors.
#pragma once

#include <map>
#include <optional>

#include "runtime/format.h"
#include "tvm/bytes.h"

namespace ingot::tvm {

// Addresses count from the start of the loaded image, and have been checked to lie in it.
struct SharedObject {
  static constexpr uint64_t kMaxImageBytes = 1ULL << 32;

  struct Segment {
    uint64_t address;
    uint64_t bytes;
    Bytes content;  // Zeros follow it.
    bool is_writable;
    bool is_code;
  };

  struct Symbol {
    uint64_t address;
    bool is_function;
  };

  // The pointer at `place` gets `offset` plus the address of the import, or of the image if there is none.
  struct Relocation {
    uint64_t place;
    uint64_t offset;
    std::string import;
    bool is_optional = false;  // Null will do.
  };

  format::Machine machine;
  uint64_t pointer_bytes;
  bool has_hard_float_calls;  // Arm's calling convention with floats in their own registers.
  uint64_t image_bytes = 0;
  uint64_t alignment = 1;
  std::vector<Segment> segments;
  std::map<std::string, Symbol, std::less<>> symbols;
  std::vector<Relocation> relocations;
  std::vector<std::string> needed;     // Other libraries.
  std::vector<uint64_t> initializers;  // Places of pointers to functions, in the order of their calls.
  std::vector<uint64_t> finalizers;

  // The initial content from an address to the end of its segment.
  Bytes content_at(uint64_t address) const;
  // `image` is image_bytes of zeros.
  void copy_segments(std::byte* image) const;
};

enum class Symbols : uint8_t { Exported, All };

// The result points into `file`.
SharedObject parse_shared_object(Bytes file, Symbols wanted = Symbols::Exported);

}  // namespace ingot::tvm
