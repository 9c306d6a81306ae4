// TVM's tensors in files: parameter blobs, and the element types in them.
#pragma once

#include <dlpack/dlpack.h>

#include <map>

#include "graph/tensor.h"
#include "tvm/bytes.h"

namespace ingot::tvm {

constexpr int kMaxRank = 64;

// DLPack's device types. Hexagon's changed in TVM 0.11.
constexpr int32_t kCpuType = 1;
constexpr int32_t kOldHexagonType = 14;
constexpr int32_t kHexagonType = 16;

// Up to 0.19, TVM spells bool as an unsigned integer of one bit. The first takes either spelling.
DType dtype_from_tvm(DLDataType type);
DLDataType old_tvm_type_of(DType type);

// Its data is not aligned, and belongs to whatever it was read from.
struct Parameter {
  DType dtype;
  Ints sizes;
  Bytes data;
};
using Parameters = std::map<std::string, Parameter>;

Parameters parse_parameters(Bytes blob);
// `count` is what the file declares, and must be the number of names.
Parameters read_named_tensors(ByteReader& reader, uint64_t count, const std::vector<std::string>& names);

Ints read_sizes(ByteReader& reader, int32_t rank);

}  // namespace ingot::tvm
