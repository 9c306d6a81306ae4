#include "tvm/serve/codec.h"

#include <algorithm>

#include "tvm/params.h"

namespace ingot::tvm {
namespace {

constexpr uint32_t kMaxArguments = 1 << 16;

// The first eleven are in the order of Value.
enum class Kind : uint8_t {
  Null,
  Int,
  Float,
  Handle,
  Type,
  Device,
  Text,
  Data,
  Tensor,
  Module,
  Function,
  TextObject,
  DataObject,
};

struct Spelling {
  Kind kind;
  std::optional<int32_t> old_code;
  std::optional<int32_t> new_code;
};

// What is written is the first row of its kind. The later ones are bool, unsigned, and strings as objects.
constexpr Spelling kSpellings[] = {
    {Kind::Null, 4, 0},         {Kind::Int, 0, 1},          {Kind::Float, 2, 3},        {Kind::Handle, 3, 4},
    {Kind::Type, 5, 5},         {Kind::Device, 6, 6},       {Kind::Text, 11, 8},        {Kind::Data, 12, 9},
    {Kind::Tensor, 7, 7},       {Kind::Module, 9, 73},      {Kind::Function, 10, 68},   {Kind::Int, 15, 2},
    {Kind::Int, 1, {}},         {Kind::TextObject, {}, 11}, {Kind::TextObject, {}, 65}, {Kind::DataObject, {}, 12},
    {Kind::DataObject, {}, 66},
};

constexpr const Spelling& spelling_of(Kind kind) { return kSpellings[static_cast<size_t>(kind)]; }

}  // namespace

Handle Handles::add(Object object) {
  if (objects_.size() == kMaxObjects) fail("a client may hold {} objects at most", kMaxObjects);
  objects_.emplace(++last_, std::move(object));
  return {last_};
}

void Handles::remove(Handle handle) {
  if (handle.number != 0 && objects_.erase(handle.number) == 0) refuse(handle.number);
}

void Handles::refuse(uint64_t number) { fail("the handle {} is unknown, stale or of another kind", number); }

// The old encoding puts all type codes first, and the new one puts each before its value. A client starts with a name,
// a tensor to allocate, whose data is 0, or a device.
void Codec::learn_encoding(ByteReader arguments) {
  const auto count = arguments.read<uint32_t>();
  if (count == 0) return;
  const auto first = arguments.read<int32_t>();
  if (first == spelling_of(Kind::Tensor).old_code) {
    is_old_ = arguments.read<int32_t>() != 0;
  } else if (first != spelling_of(Kind::Device).old_code) {
    is_old_ = first == spelling_of(Kind::Text).old_code;
  } else if (count > 1) {
    is_old_ = !is_served({arguments.read<int32_t>(), 0});
  }
}

Arguments Codec::read_arguments(ByteReader& packet) {
  if (!is_old_) learn_encoding(packet);
  const auto count = packet.read<uint32_t>();
  if (count > kMaxArguments) fail("a call takes {} arguments at most, not {}", kMaxArguments, count);
  const std::vector<int32_t> old_codes = packet.records<int32_t>(is_old() ? count : 0);
  std::vector<Value> values;
  for (uint32_t index = 0; index < count; ++index) {
    values.push_back(read_value(packet, is_old() ? old_codes[index] : packet.read<int32_t>()));
  }
  if (packet.remaining() != 0) fail("it has {} bytes to spare", packet.remaining());
  return Arguments(std::move(values));
}

Array Codec::read_array(ByteReader& packet) const {
  Array array{};
  if (const auto data = packet.read<uint64_t>(); data != 0) array.buffer = handles_.get<Buffer>(data);
  array.device = served(packet.read<DeviceId>());
  const auto rank = packet.read<int32_t>();
  array.type = packet.read<DLDataType>();
  array.sizes = read_sizes(packet, rank);
  array.offset = packet.read<uint64_t>();
  return array;
}

Value Codec::read_value(ByteReader& packet, int32_t code) const {
  const Spelling* spelling = std::ranges::find(kSpellings, code, is_old() ? &Spelling::old_code : &Spelling::new_code);
  if (spelling == std::end(kSpellings)) fail("the server takes no argument of type code {}", code);
  // An object repeats its type.
  if (spelling->kind >= Kind::TextObject) packet.skip(sizeof code);
  switch (spelling->kind) {
    case Kind::Int:
      return packet.read<int64_t>();
    case Kind::Float:
      return packet.read<double>();
    case Kind::Handle:
      return packet.read<Handle>();
    case Kind::Type:
      return packet.read<std::array<DLDataType, 2>>()[0];  // The second is padding.
    case Kind::Device:
      return packet.read<DeviceId>();
    case Kind::Text:
    case Kind::TextObject:
      return packet.text();
    case Kind::Data:
    case Kind::DataObject:
      return ByteString{packet.text()};
    case Kind::Tensor:
      return read_array(packet);
    case Kind::Module:
      return handles_.get<ModulePointer>(packet.read<uint64_t>());
    case Kind::Function:
      return handles_.get<FunctionPointer>(packet.read<uint64_t>());
    default:
      return {};
  }
}

int32_t Codec::code_of(const Value& value) const {
  const Spelling& spelling = kSpellings[value.index()];
  return (is_old() ? spelling.old_code : spelling.new_code).value();
}

void Codec::write_content(ByteWriter& packet, const Value& value, Handle buffer) const {
  if (const auto* integer = std::get_if<int64_t>(&value)) packet.write(*integer);
  if (const auto* real = std::get_if<double>(&value)) packet.write(*real);
  if (const auto* handle = std::get_if<Handle>(&value)) packet.write(*handle);
  if (const auto* device = std::get_if<DeviceId>(&value)) packet.write(*device);
  if (const auto* text = std::get_if<std::string>(&value)) packet.counted(bytes_of(*text));
  if (const auto* data = std::get_if<ByteString>(&value)) packet.counted(bytes_of(data->content));
  if (const auto* array = std::get_if<Array>(&value)) {
    packet.write(buffer);
    packet.write(array->device);
    packet.write<int32_t>(array->sizes.size());
    packet.write(is_old() ? old_tvm_type_of(dtype_from_tvm(array->type)) : array->type);
    packet.records(array->sizes);
    packet.write(array->offset);
  }
}

void Codec::write_values(ByteWriter& packet, const std::vector<const Value*>& values, Handle buffer) const {
  packet.write<int32_t>(values.size());
  for (const Value* value : values) {
    if (is_old()) packet.write(code_of(*value));
  }
  for (const Value* value : values) {
    if (!is_old()) packet.write(code_of(*value));
    write_content(packet, *value, buffer);
  }
}

void Codec::write_value(ByteWriter& packet, const Value& value) {
  // Clients pass over the value of a request that has none, and both encodings spell a device alike.
  const Value neutral = DeviceId{kCpuType, 0};
  write_values(packet, {!is_old_ && std::holds_alternative<std::monostate>(value) ? &neutral : &value});
}

void Codec::write_result(ByteWriter& packet, const Value& value) {
  const Value code = int64_t{code_of(value)};
  if (const auto* array = std::get_if<Array>(&value)) {
    // One handle is both its data and what the client frees.
    const Value owner = handles_.add(array->memory());
    return write_values(packet, {&code, &value, &owner}, std::get<Handle>(owner));
  }
  Value handle;
  if (const auto* module = std::get_if<ModulePointer>(&value)) handle = handles_.add(*module);
  if (const auto* function = std::get_if<FunctionPointer>(&value)) handle = handles_.add(*function);
  write_values(packet, {&code, std::holds_alternative<Handle>(handle) ? &handle : &value});
}

}  // namespace ingot::tvm
