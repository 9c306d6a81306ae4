// What host code knows about element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/dtype.h"

namespace ingot {

// NumPy's name for the type, or ml_dtypes'.
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

constexpr bool is_storage_only(DType type) { return type >= DType::F16; }
constexpr bool is_float(DType type) { return type == DType::F32 || type == DType::F64; }
constexpr bool is_integer(DType type) { return type >= DType::I8 && type <= DType::U64; }
constexpr bool is_byte(DType type) { return type == DType::I8 || type == DType::U8; }
constexpr bool is_unsigned(DType type) {
  return type == DType::U8 || type == DType::U16 || type == DType::U32 || type == DType::U64;
}

// The range of a computable type; the infinities for floats.
double lowest_of(DType type);
double highest_of(DType type);

// Calls `visitor` with a zero of the C++ type that holds `type`. Bool (0 or 1) and storage types are unsigned integers.
template <class Visitor>
decltype(auto) with_type(DType type, Visitor&& visitor) {
  switch (type) {
    case DType::I8:
      return visitor(int8_t{});
    case DType::I16:
      return visitor(int16_t{});
    case DType::U16:
    case DType::F16:
    case DType::BF16:
      return visitor(uint16_t{});
    case DType::I32:
      return visitor(int32_t{});
    case DType::U32:
      return visitor(uint32_t{});
    case DType::I64:
      return visitor(int64_t{});
    case DType::U64:
      return visitor(uint64_t{});
    case DType::F32:
      return visitor(float{});
    case DType::F64:
      return visitor(double{});
    default:
      return visitor(uint8_t{});
  }
}

}  // namespace ingot
