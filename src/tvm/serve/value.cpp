#include "tvm/serve/value.h"

#include "device/dlpack.h"
#include "tvm/params.h"

namespace ingot::tvm {
namespace {

// In the order of Value.
constexpr const char* kTypeNames[] = {"none",     "an integer", "a float",  "a handle", "a data type", "a device",
                                      "a string", "bytes",      "a tensor", "a module", "a function"};
static_assert(std::size(kTypeNames) == std::variant_size_v<Value>);

}  // namespace

Array Array::of(const DeviceTensor& tensor, DeviceId device) {
  return {tensor.buffer(), device, dlpack_type_of(tensor.dtype()), tensor.sizes(), tensor.offset()};
}

int64_t Array::bytes() const {
  Ints factors = sizes;
  factors.push_back(ceil_div(int64_t{type.bits} * type.lanes, 8));
  return count_of(factors);
}

const Buffer& Array::memory() const {
  if (!buffer) fail("a tensor has no data");
  return *buffer;
}

DeviceTensor Array::tensor() const { return {memory(), dtype_from_tvm(type), sizes, offset}; }

int Arguments::integer(size_t index, int least, int most) const {
  const int64_t value = get<int64_t>(index);
  if (value < least || value > most) fail("argument {} must be from {} to {}, not {}", index, least, most, value);
  return static_cast<int>(value);
}

void Arguments::refuse(size_t index, size_t expected_type) const {
  fail("argument {} must be {}, but is {}", index, kTypeNames[expected_type],
       index < size() ? kTypeNames[values_[index].index()] : "missing");
}

bool is_served(DeviceId device) {
  const auto type = device.type;
  return device.index == 0 && (type == kCpuType || type == kOldHexagonType || type == kHexagonType);
}

DeviceId served(DeviceId device) {
  if (!is_served(device)) {
    fail("there is no device {} of type {}; use cpu(0) or hexagon(0)", device.index, device.type);
  }
  return device;
}

}  // namespace ingot::tvm
