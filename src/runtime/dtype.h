// Element types. The values are part of the network binary's format.
#pragma once

#include <stdint.h>

namespace ingot {

// Types from F16 on are storage types: they are moved and bit-cast, never computed in.
// Those narrower than a byte take one byte an element, in its low bits.
enum class DType : uint8_t {
  Bool,
  I8,
  U8,
  I16,
  U16,
  I32,
  U32,
  I64,
  U64,
  F32,
  F64,
  F16,
  BF16,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  F8E8M0,
  F4E2M1,
  I4,
  U4,
  I2,
  U2,
};

constexpr uint32_t kDTypeCount = static_cast<uint32_t>(DType::U2) + 1;

constexpr int size_of(DType type) {
  switch (type) {
    case DType::I64:
    case DType::U64:
    case DType::F64:
      return 8;
    case DType::I32:
    case DType::U32:
    case DType::F32:
      return 4;
    case DType::I16:
    case DType::U16:
    case DType::F16:
    case DType::BF16:
      return 2;
    default:
      return 1;
  }
}

}  // namespace ingot
