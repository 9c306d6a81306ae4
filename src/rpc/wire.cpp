#include "rpc/wire.h"

namespace ingot::rpc {
namespace {

constexpr char kMalformed[] = "a packet is malformed";

// TVM's DLTensor for a vector of bytes on the CPU, and the length of a copy.
struct WireCopy {
  uint64_t data;
  int32_t device_type = 1;
  int32_t device_id = 0;
  int32_t rank = 1;
  uint8_t dtype[4] = {1, 8, 1, 0};
  uint64_t size;
  uint64_t offset;
  uint64_t bytes;
};
static_assert(sizeof(WireCopy) == 48);

bool has_data(Type type) { return type == Type::String || type == Type::Bytes; }

uint64_t size_of(const Values& values) {
  uint64_t bytes = sizeof values.count;
  for (int32_t index = 0; index < values.count; ++index) {
    bytes += sizeof(Type) + (values.types[index] == Type::Null ? 0 : sizeof(uint64_t));
    if (has_data(values.types[index])) bytes += values.values[index];
  }
  return bytes;
}

void send_body(Stream& stream, const Values& values) {
  stream.send(&values.count, sizeof values.count);
  stream.send(values.types, values.count * sizeof(Type));
  for (int32_t index = 0; index < values.count; ++index) {
    if (values.types[index] != Type::Null) stream.send(&values.values[index], sizeof(uint64_t));
  }
}

}  // namespace

PacketReader::PacketReader(Stream& stream) : stream_(stream) {
  while (connected_ && remaining_ == 0) connected_ = stream.receive(&remaining_, sizeof remaining_);
  require(connected_, kMalformed);
  code_ = read<Code>();
}

bool PacketReader::require(bool holds, const char* error) {
  if (!holds && !error_) error_ = error;
  return holds;
}

void PacketReader::take(void* to, size_t bytes) {
  remaining_ -= bytes;
  connected_ = require(stream_.receive(to, bytes), kMalformed);
}

bool PacketReader::read(void* to, uint64_t bytes) {
  if (!error_ && require(bytes <= remaining_, kMalformed) && bytes != 0) take(to, bytes);
  return !error_;
}

Values PacketReader::read_values() {
  Values values{};
  const auto count = read<uint32_t>();
  if (!require(count <= Values::kMax, "a call has too many arguments")) return values;
  read(values.types, count * sizeof(Type));
  values.count = static_cast<int32_t>(count);
  for (uint32_t index = 0; index < count; ++index) {
    const Type type = values.types[index];
    if (type == Type::Null) continue;
    require(type == Type::Int || type == Type::Handle || (has_data(type) && index + 1 == count),
            "an argument has a type that the agent does not take");
    values.values[index] = read<uint64_t>();
    require(!has_data(type) || values.values[index] == remaining_, kMalformed);
  }
  return values;
}

CopyRange PacketReader::read_copy_range() {
  const auto copy = read<WireCopy>();
  require(copy.rank == 1, "the agent copies only tensors of one axis");
  return {copy.data, copy.offset, copy.bytes};
}

void PacketReader::skip_rest() {
  char unused[64];
  while (connected_ && remaining_ != 0) take(unused, remaining_ < sizeof unused ? remaining_ : sizeof unused);
}

void send_head(Stream& stream, Code code, uint64_t body_bytes) {
  const uint64_t size = sizeof code + body_bytes;
  stream.send(&size, sizeof size);
  stream.send(&code, sizeof code);
}

void send_values(Stream& stream, Code code, const Values& values) {
  send_head(stream, code, size_of(values));
  send_body(stream, values);
}

void send_call(Stream& stream, Function function, const Values& arguments) {
  send_head(stream, Code::CallFunc, sizeof function + size_of(arguments));
  stream.send(&function, sizeof function);
  send_body(stream, arguments);
}

void send_copy(Stream& stream, Code code, const CopyRange& range) {
  const WireCopy copy{
      .data = range.buffer, .size = range.offset + range.bytes, .offset = range.offset, .bytes = range.bytes};
  send_head(stream, code, sizeof copy + (code == Code::CopyToRemote ? range.bytes : 0));
  stream.send(&copy, sizeof copy);
}

void send_result(Stream& stream, Type type, uint64_t value) {
  send_values(stream, Code::Return, {2, {Type::Int, type}, {static_cast<uint64_t>(type), value}});
}

void send_exception(Stream& stream, const char* text) {
  size_t length = 0;
  while (text[length] != '\0') ++length;
  send_values(stream, Code::Exception, {1, {Type::String}, {length}});
  stream.send(text, length);
}

}  // namespace ingot::rpc
