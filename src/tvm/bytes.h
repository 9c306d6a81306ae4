// TVM's serialisation: little-endian records, and strings and lists that start with a 64-bit count.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/error.h"

namespace ingot::tvm {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

// Refuses to read past the end, before it allocates anything.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  size_t remaining() const { return rest_.size(); }

  Bytes take(uint64_t count, size_t item_bytes = 1) {
    if (count > rest_.size() / item_bytes) fail("it is cut short or damaged");
    const Bytes taken = rest_.first(count * item_bytes);
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  ByteReader& skip(uint64_t bytes) {
    take(bytes);
    return *this;
  }

  template <class Record>
  Record read() {
    Record record;
    std::memcpy(&record, take(sizeof record).data(), sizeof record);
    return record;
  }

  template <class Record>
  std::vector<Record> records(uint64_t count) {
    const Bytes bytes = take(count, sizeof(Record));
    std::vector<Record> result(count);
    if (count != 0) std::memcpy(result.data(), bytes.data(), bytes.size());
    return result;
  }

  Bytes counted() { return take(read<uint64_t>()); }
  std::string text() { return std::string(as_text(counted())); }

  std::vector<std::string> texts() {
    std::vector<std::string> result;
    for (auto count = read<uint64_t>(); count > 0; --count) result.push_back(text());
    return result;
  }

 private:
  Bytes rest_;
};

class ByteWriter {
 public:
  void append(Bytes more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

  template <class Record>
  void write(const Record& record) {
    append(std::as_bytes(std::span(&record, 1)));
  }

  template <class Record>
  void records(const std::vector<Record>& records) {
    append(std::as_bytes(std::span(records)));
  }

  void counted(Bytes more) {
    write<uint64_t>(more.size());
    append(more);
  }

  std::vector<std::byte> bytes;
};

}  // namespace ingot::tvm
