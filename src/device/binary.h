// A network binary on the host, whatever processor it is for.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/files.h"
#include "codegen/program.h"
#include "runtime/network.h"

namespace ingot {

// Bytes by region. Scratch and fast memory count one worker's share in a Description, all workers' in an Executable.
struct MemoryUse {
  int64_t code = 0;
  int64_t weights = 0;
  int64_t activations = 0;
  int64_t scratch = 0;
  int64_t fast = 0;
  int64_t state = 0;
};

struct Description {
  std::string target;
  Processor needs{};
  std::vector<ProgramTensor> inputs;
  std::vector<ProgramTensor> outputs;
  std::vector<ProgramStep> steps;
  std::vector<ProgramBuffer> buffers;
  MemoryUse memory;
  int extent_slots = 0;
};

// Checked and immutable. A file that is cut short, damaged or of another version is an Error that says which.
class Binary {
 public:
  // Reads the file into memory, so it may be modified or deleted afterwards.
  static std::shared_ptr<const Binary> open(const std::string& path);
  // Uses the page-aligned bytes of a regular file in place, and copies other bytes.
  static std::shared_ptr<const Binary> open(const Blob& file, std::string name);
  // Copies the bytes. `name` stands for them in messages.
  static std::shared_ptr<const Binary> from_bytes(std::span<const std::byte> bytes, std::string name = "the network");
  // Whether a file that starts with these bytes is meant to be a network binary and not a model. Four are enough.
  static bool is_signature(std::span<const std::byte> start);

  const std::string& name() const { return name_; }
  // Aligned to a page.
  std::span<const std::byte> bytes() const { return bytes_; }
  // Compares every byte: different binaries may have the same checksum.
  bool has_same_bytes(const Binary& other) const;
  const Description& description() const { return description_; }
  Network network() const { return Network(bytes_.data()); }
  // Refuses, naming what is missing, unless the device can run this.
  void check_runs_on(const Processor& processor, std::string_view device) const;

 private:
  Binary(std::string name, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  std::string name_;
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
  Description description_;
};

// "x86-64", "AArch64", "Hexagon" or "Cortex-M".
std::string_view name_of(format::Machine machine);
// Separated by commas.
std::string describe_features(uint64_t features);
// As users write it: 1x3x224x224, 1x1..512, or "scalar".
std::string describe_shape(const ProgramTensor& tensor);

}  // namespace ingot
