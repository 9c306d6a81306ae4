#include "graph/dtype.h"

#include <array>
#include <limits>

namespace ingot {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {"bool",
                                                              "int8",
                                                              "uint8",
                                                              "int16",
                                                              "uint16",
                                                              "int32",
                                                              "uint32",
                                                              "int64",
                                                              "uint64",
                                                              "float32",
                                                              "float64",
                                                              "float16",
                                                              "bfloat16",
                                                              "float8_e4m3fn",
                                                              "float8_e4m3fnuz",
                                                              "float8_e5m2",
                                                              "float8_e5m2fnuz",
                                                              "float8_e8m0fnu",
                                                              "float4_e2m1fn",
                                                              "int4",
                                                              "uint4",
                                                              "int2",
                                                              "uint2"};

}  // namespace

std::string_view name_of(DType type) { return kNames.at(static_cast<size_t>(type)); }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

double lowest_of(DType type) {
  if (is_float(type)) return -std::numeric_limits<double>::infinity();
  return with_type(type, []<class T>(T) { return static_cast<double>(std::numeric_limits<T>::lowest()); });
}

double highest_of(DType type) {
  if (is_float(type)) return std::numeric_limits<double>::infinity();
  if (type == DType::Bool) return 1;
  return with_type(type, []<class T>(T) { return static_cast<double>(std::numeric_limits<T>::max()); });
}

}  // namespace ingot
