#include "codegen/emit/text.h"

#include <array>
#include <cmath>

namespace ingot {

std::string_view type_text(DType type) {
  static constexpr std::array<std::string_view, 11> kNames = {"uint8_t",  "int8_t",  "uint8_t",  "int16_t",
                                                              "uint16_t", "int32_t", "uint32_t", "int64_t",
                                                              "uint64_t", "float",   "double"};
  if (is_storage_only(type)) return size_of(type) == 2 ? "uint16_t" : "uint8_t";
  return kNames.at(static_cast<size_t>(type));
}

std::string element_text(const Tensor& tensor, int64_t index) {
  const std::string number = with_type(tensor.dtype(), [&]<class T>(T) -> std::string {
    const T element = tensor.elements<T>()[index];
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(element)) return "__builtin_nanf(\"\")";
      if (std::isinf(element)) return element < 0 ? "-__builtin_inff()" : "__builtin_inff()";
      return fmt::format("{:a}", static_cast<double>(element));
    } else {
      return sizeof(T) == 8 ? fmt::format("{}ULL", static_cast<uint64_t>(element)) : std::to_string(element);
    }
  });
  return fmt::format("{}({})", type_text(tensor.dtype()), number);
}

std::string size_text(const Dim& size) { return size.is_static() ? size.text() : "kDynamic"; }

std::string coordinate_text(const std::string& flat, std::span<const Dim> shape, size_t axis) {
  const Dim inner = count_of(shape.subspan(axis + 1));
  if (axis == 0 && inner == 1) return flat;
  return fmt::format("int(unsigned({}) / {}{})", flat, inner.text(), axis == 0 ? "" : " % " + shape[axis].text());
}

}  // namespace ingot
