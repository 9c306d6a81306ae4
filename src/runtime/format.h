// The network binary's format. Any change here is a new format version.
//
// The file is a little-endian ELF shared object, 32- or 64-bit, without imports, relocations or writable data, in which
// every address equals its file offset. A loader therefore parses no ELF: it places the whole file at a multiple of
// Header::load_alignment and finds everything through the Header, whose layout is the same for both ELF classes.
//
//   0               the ELF header and program headers
//   kHeaderOffset   the Header
//   after that      the parts that the Header names, and ELF's own tables, in any order
//   file_bytes      the end, padded to a multiple of kChecksumBlock
//
// Put the weights last: only `code` is mapped executable, and weights need not pass through the linker.
#pragma once

#include <stdint.h>

#include "runtime/dtype.h"

namespace ingot::format {

constexpr uint32_t kVersion = 1;
constexpr uint32_t kHeaderOffset = 512;
constexpr uint32_t kChecksumBlock = 32;
constexpr char kMagic[12] = "ingot-net\r\n";

// ELF's e_machine.
enum class Machine : uint32_t { Arm = 40, X86_64 = 62, Hexagon = 164, AArch64 = 183 };

// Bytes of the file.
struct Range {
  uint64_t offset;
  uint64_t bytes;
};

// `count` records that start `offset` bytes into the description, at a multiple of 8.
template <class Record>
struct Table {
  uint32_t offset;
  uint32_t count;
};

// UTF-8 at any offset into the description, followed by a NUL that `count` leaves out.
using Text = Table<char>;

struct AxisRecord {
  int64_t low;
  int64_t bound;
  int32_t slot;  // Its place in Frame::extents, or -1 for a constant.
  uint32_t reserved;
};

struct TensorRecord {
  Text name;
  Table<AxisRecord> axes;
  DType dtype;
  uint8_t quantized;  // 1 if the next two fields count.
  uint16_t reserved;
  float scale;
  int32_t zero_point;
  uint32_t reserved2;
};

struct StepRecord {
  Text layers;
  Text kernel;
  int64_t macs;
  int64_t bytes;
  DType dtype;
  uint8_t reserved[7];
};

struct BufferRecord {
  int64_t offset;
  int64_t bytes;
  int32_t first_step;
  int32_t last_step;
};

struct Header {
  // These 32 bytes keep their meaning in every version.
  char magic[12];
  uint32_t version;
  uint64_t file_bytes;
  uint64_t checksum;  // checksum_of() the file.

  Machine machine;
  uint32_t load_alignment;  // A power of two from kRegionAlignment to 4,096, which AArch64's adrp needs.
  uint64_t features;        // Bits of runtime/features.h.
  uint64_t entry;           // File offset of `ingot_entry`, with the Thumb bit where there is one: ELF's e_entry.
  Range code;               // Instructions and their constants.
  Range description;        // What tables and texts lie in. At a multiple of 8.
  Range weights;            // At a multiple of kRegionAlignment.

  uint64_t arena_bytes;
  uint64_t scratch_bytes;  // For each worker; a multiple of kRegionAlignment, as fast_bytes is.
  uint64_t fast_bytes;
  uint64_t state_bytes;
  uint32_t extent_slots;
  uint32_t max_workers;  // 1 for code that cannot share its work, else 0.

  Text target;  // clang's name for the CPU.
  Table<TensorRecord> inputs;
  Table<TensorRecord> outputs;
  Table<StepRecord> steps;
  Table<BufferRecord> buffers;
};

static_assert(sizeof(AxisRecord) == 24 && sizeof(TensorRecord) == 32 && sizeof(StepRecord) == 40);
static_assert(sizeof(BufferRecord) == 24 && sizeof(Header) == 184);

// Covers every byte of the file but the Header's first 32. `bytes` is a multiple of kChecksumBlock.
// Eight lanes of running sums, and sums of those sums: it finds any change within one block, and needs no table or
// multiplier in its loop. It guards against accidents only.
inline uint64_t checksum_of(const void* file, uintptr_t bytes) {
  using Block = uint32_t __attribute__((vector_size(kChecksumBlock)));
  Block sums{};
  Block history{};
  for (uintptr_t offset = 0; offset < bytes; offset += kChecksumBlock) {
    if (offset == kHeaderOffset) continue;
    Block block;
    __builtin_memcpy(&block, static_cast<const char*>(file) + offset, sizeof block);
    sums += block;
    history = (history << 5 | history >> 27) + sums;
  }
  uint32_t low = 0;
  uint32_t high = 0;
  for (uint32_t lane = 0; lane < kChecksumBlock / sizeof(uint32_t); ++lane) {
    low = ((low << 13 | low >> 19) ^ sums[lane]) * 0x9E3779B1U;
    high = ((high << 13 | high >> 19) ^ history[lane]) * 0x85EBCA77U;
  }
  return uint64_t{high} << 32 | low;
}

}  // namespace ingot::format
