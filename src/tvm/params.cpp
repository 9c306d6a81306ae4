#include "tvm/params.h"

#include "device/dlpack.h"

namespace ingot::tvm {
namespace {

constexpr uint64_t kTensorMagic = 0xDD5E40F096B4A13F;
constexpr uint64_t kParametersMagic = 0xF7E58D4F05049CB7;

Parameter read_tensor(ByteReader& reader) {
  if (reader.read<uint64_t>() != kTensorMagic) fail("it does not start as a tensor does");
  reader.skip(sizeof(uint64_t) + sizeof(DLDevice));
  const auto rank = reader.read<int32_t>();
  const DType dtype = dtype_from_tvm(reader.read<DLDataType>());
  Ints sizes = read_sizes(reader, rank);
  const Bytes data = reader.counted();
  if (data.size() != count_of(sizes) * size_of(dtype)) {
    fail("its {} bytes are not {} {}", data.size(), describe(to_shape(sizes)), name_of(dtype));
  }
  return {dtype, std::move(sizes), data};
}

}  // namespace

DType dtype_from_tvm(DLDataType type) {
  return type.code == kDLUInt && type.bits == 1 && type.lanes == 1 ? DType::Bool : dtype_of(type);
}

DLDataType old_tvm_type_of(DType type) {
  return type == DType::Bool ? DLDataType{kDLUInt, 1, 1} : dlpack_type_of(type);
}

Ints read_sizes(ByteReader& reader, int32_t rank) {
  if (rank < 0 || rank > kMaxRank) fail("a tensor has 0 to {} axes, not {}", kMaxRank, rank);
  return reader.records<int64_t>(rank);
}

Parameters read_named_tensors(ByteReader& reader, uint64_t count, const std::vector<std::string>& names) {
  if (count != names.size()) fail("it has {} names for {} tensors", names.size(), count);
  Parameters parameters;
  for (const std::string& name : names) {
    try {
      parameters.insert_or_assign(name, read_tensor(reader));
    } catch (const Error& error) {
      fail("parameter '{}': {}", name, error.what());
    }
  }
  return parameters;
}

Parameters parse_parameters(Bytes blob) {
  try {
    ByteReader reader(blob);
    if (reader.read<uint64_t>() != kParametersMagic) fail("they do not start as TVM's parameter blobs do");
    const std::vector<std::string> names = reader.skip(sizeof(uint64_t)).texts();
    return read_named_tensors(reader, reader.read<uint64_t>(), names);
  } catch (const Error& error) {
    fail("cannot read the parameters: {}", error.what());
  }
}

}  // namespace ingot::tvm
