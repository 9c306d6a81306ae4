// Packets, for both ends. They are read and written as streams: no end ever holds a whole one.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "rpc/protocol.h"

namespace ingot::rpc {

// Reliable bytes in order.
class Stream {
 public:
  // Waits for all of them. False once the other end is gone.
  virtual bool receive(void* to, size_t bytes) = 0;
  // May hold bytes back until flush().
  virtual void send(const void* from, size_t bytes) = 0;
  virtual void flush() = 0;

 protected:
  ~Stream() = default;
};

// Bytes of a buffer, which the wire spells as a tensor.
struct CopyRange {
  uint64_t buffer;
  uint64_t offset;
  uint64_t bytes;
};

// A `seq` of integers, of which the last may be a string or bytes. Its value is then a length, and the data follows.
struct Values {
  static constexpr int32_t kMax = 12;

  int32_t count;
  Type types[kMax];
  uint64_t values[kMax];
};

// Reads one packet. Its first failure sticks, and later reads give zeros.
class PacketReader {
 public:
  // Waits for the start of a packet.
  explicit PacketReader(Stream& stream);

  Code code() const { return code_; }
  bool connected() const { return connected_; }
  uint64_t remaining() const { return remaining_; }
  // Null while all is well.
  const char* error() const { return error_; }
  // Returns `holds`.
  bool require(bool holds, const char* error);

  bool read(void* to, uint64_t bytes);
  template <class Record>
  Record read() {
    Record record{};
    read(&record, sizeof record);
    return record;
  }
  Values read_values();
  CopyRange read_copy_range();
  void skip_rest();

 private:
  void take(void* to, size_t bytes);

  Stream& stream_;
  uint64_t remaining_ = 0;
  Code code_{};
  bool connected_ = true;
  const char* error_ = nullptr;
};

// Each starts a packet. Data whose length it gave is the caller's to send.
void send_head(Stream& stream, Code code, uint64_t body_bytes);
void send_values(Stream& stream, Code code, const Values& values);
void send_call(Stream& stream, Function function, const Values& arguments);
void send_copy(Stream& stream, Code code, const CopyRange& range);
// The result of a CallFunc, which goes with its type.
void send_result(Stream& stream, Type type, uint64_t value = 0);
// A whole packet.
void send_exception(Stream& stream, const char* text);

}  // namespace ingot::rpc
