// What functions that a TVM client calls take and give.
#pragma once

#include <dlpack/dlpack.h>

#include <functional>
#include <optional>
#include <variant>

#include "device/device.h"
#include "graph/error.h"

namespace ingot::tvm {

class Module;
struct Function;
using ModulePointer = std::shared_ptr<Module>;
using FunctionPointer = std::shared_ptr<const Function>;

// A client's name for an object in its table; 0 is none.
struct Handle {
  uint64_t number;
};

// As DLDevice, but for any number that a client sends.
struct DeviceId {
  int32_t type;
  int32_t index;
};

struct ByteString {
  std::string content;
};

// A view of a buffer. Any type can be allocated and copied, even one that no network takes.
struct Array {
  std::optional<Buffer> buffer;  // Absent in a request to allocate it.
  DeviceId device;
  DLDataType type;
  Ints sizes;
  uint64_t offset = 0;

  static Array of(const DeviceTensor& tensor, DeviceId device);
  int64_t bytes() const;
  const Buffer& memory() const;
  DeviceTensor tensor() const;
};

using Value = std::variant<std::monostate, int64_t, double, Handle, DLDataType, DeviceId, std::string, ByteString,
                           Array, ModulePointer, FunctionPointer>;

class Arguments {
 public:
  explicit Arguments(std::vector<Value> values) : values_(std::move(values)) {}

  size_t size() const { return values_.size(); }
  const std::vector<Value>& values() const { return values_; }

  // Null unless there is such an argument, of this type.
  template <class T>
  const T* find(size_t index) const {
    return index < size() ? std::get_if<T>(&values_[index]) : nullptr;
  }

  template <class T>
  const T& get(size_t index) const {
    if (const T* value = find<T>(index)) return *value;
    refuse(index, []<class... Types>(const std::variant<Types...>*) {
      size_t place = 0;
      ((!std::is_same_v<T, Types> && ++place) && ...);
      return place;
    }(values_.data()));
  }

  int integer(size_t index, int least = INT32_MIN, int most = INT32_MAX) const;

 private:
  [[noreturn]] void refuse(size_t index, size_t expected_type) const;

  std::vector<Value> values_;
};

struct Function {
  std::function<Value(const Arguments&)> call;
  // If set, makes that many calls and returns their seconds by the device's own clock.
  std::function<double(const Arguments&, int calls)> time;
};

class Module {
 public:
  virtual ~Module() = default;

  // Null for an unknown name.
  virtual FunctionPointer find(const std::string& name) = 0;

  std::vector<ModulePointer> imports;
};

// `body` returns a Value or nothing.
template <class Body, class... Given>
Value value_from(const Body& body, Given&... given) {
  if constexpr (std::is_void_v<std::invoke_result_t<Body, Given&...>>) {
    std::invoke(body, given...);
    return {};
  } else {
    return std::invoke(body, given...);
  }
}

template <class Body>
FunctionPointer make_function(Body body, std::function<double(const Arguments&, int)> time = {}) {
  auto call = [body = std::move(body)](const Arguments& arguments) { return value_from(body, arguments); };
  return std::make_shared<const Function>(Function{std::move(call), std::move(time)});
}

// The CPU and Hexagon both stand for the one device that is served. Any other is refused.
bool is_served(DeviceId device);
DeviceId served(DeviceId device);

}  // namespace ingot::tvm
