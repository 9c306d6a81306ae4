// Values as TVM's RPC spells them: in one way up to 0.19, and in another from 0.21 on.
#pragma once

#include <map>

#include "tvm/bytes.h"
#include "tvm/serve/value.h"

namespace ingot::tvm {

// All that one client holds. A number is never used twice, so a stale one is refused.
class Handles {
 public:
  static constexpr size_t kMaxObjects = 1 << 20;
  using Object = std::variant<Buffer, ModulePointer, FunctionPointer>;

  Handle add(Object object);
  void remove(Handle handle);

  template <class T>
  const T& get(uint64_t number) const {
    const auto found = objects_.find(number);
    if (found == objects_.end() || !std::holds_alternative<T>(found->second)) refuse(number);
    return std::get<T>(found->second);
  }

 private:
  [[noreturn]] static void refuse(uint64_t number);

  std::map<uint64_t, Object> objects_;
  uint64_t last_ = 0;
};

// No client says which encoding it speaks. The codec learns that from the first arguments that show it.
class Codec {
 public:
  explicit Codec(Handles& handles) : handles_(handles) {}

  // Reads to the end of the packet.
  Arguments read_arguments(ByteReader& packet);
  Array read_array(ByteReader& packet) const;

  void write_value(ByteWriter& packet, const Value& value);
  // The result of a call, which goes with its type.
  void write_result(ByteWriter& packet, const Value& value);

 private:
  void learn_encoding(ByteReader arguments);
  Value read_value(ByteReader& packet, int32_t code) const;
  int32_t code_of(const Value& value) const;
  void write_values(ByteWriter& packet, const std::vector<const Value*>& values, Handle buffer = {}) const;
  void write_content(ByteWriter& packet, const Value& value, Handle buffer) const;
  bool is_old() const { return is_old_.value_or(false); }

  Handles& handles_;
  std::optional<bool> is_old_;
};

}  // namespace ingot::tvm
