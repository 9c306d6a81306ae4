// The loader: checks a network binary that lies in memory, and reads it in place.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/features.h"
#include "runtime/format.h"

namespace ingot {

// The values cross the wire.
enum class Refusal : uint32_t { None, NotANetwork, Version, Length, Checksum, Malformed, Machine, Features };

// Completes the sentence "The file ...".
const char* explain(Refusal refusal);

template <class Item>
struct Items {
  Item* data;
  uint32_t size;

  Item* begin() const { return data; }
  Item* end() const { return data + size; }
  Item& operator[](uint32_t index) const { return data[index]; }
};

// A view of a file that has passed check().
class Network {
 public:
  // Limits that keep all size arithmetic far from overflow.
  static constexpr uint64_t kMaxBytes = 1ULL << 46;  // Of a region or a tensor.
  static constexpr uint32_t kMaxExtents = 1 << 16;

  // `file` is aligned to 8 bytes at least.
  static Refusal check(const void* file, size_t bytes);

  explicit Network(const void* file) : file_(static_cast<const uint8_t*>(file)) {}

  Refusal check_processor(const Processor& processor) const;

  const uint8_t* file() const { return file_; }
  const format::Header& header() const {
    return *reinterpret_cast<const format::Header*>(file_ + format::kHeaderOffset);
  }

  template <class Record>
  Items<const Record> operator[](const format::Table<Record>& table) const {
    return {reinterpret_cast<const Record*>(file_ + header().description.offset + table.offset), table.count};
  }

  // Inputs, then outputs.
  uint32_t tensor_count() const { return header().inputs.count + header().outputs.count; }
  const format::TensorRecord& tensor(uint32_t index) const;
  // The size of a tensor at these extents, or at its bounds if there are none. -1 if an extent is out of range.
  int64_t tensor_bytes(uint32_t index, const int32_t* extents) const;

  uint32_t workers_from(uint32_t available) const { return header().max_workers == 1 ? 1 : available; }

 private:
  bool is_well_formed() const;
  bool is_well_formed(const format::TensorRecord& tensor) const;
  bool holds(const format::Text& text) const;
  template <class Record>
  bool holds(const format::Table<Record>& table) const;

  const uint8_t* file_;
};

}  // namespace ingot
