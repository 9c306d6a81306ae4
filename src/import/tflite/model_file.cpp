#include "import/tflite/model_file.h"

#include <algorithm>
#include <cstring>

#include "graph/validate.h"
#include "import/tflite/sparse.h"

namespace ingot::tfl {
namespace {

constexpr uint32_t kFormatVersion = 3;

// The first element of each byte is in its low bits.
Tensor unpack(std::span<const std::byte> data, int bits, DType dtype, const Ints& sizes) {
  Tensor result(dtype, sizes);
  const int sign = dtype == DType::I8 ? 1 << (bits - 1) : 0;
  int64_t position = 0;
  for (uint8_t& element : result.elements<uint8_t>()) {
    const int field = (static_cast<int>(data[position / 8]) >> (position % 8)) & ((1 << bits) - 1);
    element = static_cast<uint8_t>((field ^ sign) - sign);
    position += bits;
  }
  return result;
}

Tensor read_dense(const TensorInfo& tensor, std::span<const std::byte> data, const Ints& sizes) {
  const DType dtype = dtype_of(tensor);
  const int bits = get_bit_count(tensor);
  const int64_t needed = ceil_div(count_of(sizes) * bits, 8);
  if (std::ssize(data) < needed) {
    fail("tensor '{}' needs {} bytes of data, but has {}", tensor_name(tensor), needed, data.size());
  }
  if (bits < 8) return unpack(data, bits, dtype, sizes);
  if (dtype != DType::Bool && reinterpret_cast<uintptr_t>(data.data()) % size_of(dtype) == 0) {
    return {dtype, sizes, std::shared_ptr<std::byte>(std::shared_ptr<void>(), const_cast<std::byte*>(data.data()))};
  }
  Tensor copy(dtype, sizes);
  std::copy_n(data.begin(), needed, copy.bytes().begin());
  if (dtype == DType::Bool) {
    for (uint8_t& element : copy.elements<uint8_t>()) element = element != 0;
  }
  return copy;
}

}  // namespace

std::string tensor_name(const TensorInfo& tensor) { return flatbuffers::GetString(tensor.name()); }

DType dtype_of(const TensorInfo& tensor) {
  using enum TensorType;
  static constexpr std::pair<TensorType, DType> kTypes[] = {
      {FLOAT32, DType::F32}, {FLOAT16, DType::F16}, {BFLOAT16, DType::BF16}, {FLOAT64, DType::F64},
      {INT2, DType::I8},     {INT4, DType::I8},     {INT8, DType::I8},       {INT16, DType::I16},
      {INT32, DType::I32},   {INT64, DType::I64},   {UINT4, DType::U8},      {UINT8, DType::U8},
      {UINT16, DType::U16},  {UINT32, DType::U32},  {UINT64, DType::U64},    {BOOL, DType::Bool},
  };
  for (const auto& [stored, dtype] : kTypes) {
    if (stored == tensor.type()) return dtype;
  }
  fail("tensor '{}' has the unsupported type {} ({})", tensor_name(tensor), EnumNameTensorType(tensor.type()),
       static_cast<int>(tensor.type()));
}

DType get_value_type(const TensorInfo& tensor) {
  if (tensor.type() == TensorType::COMPLEX64) return DType::F32;
  return tensor.type() == TensorType::RESOURCE ? DType::I32 : dtype_of(tensor);
}

int get_bit_count(const TensorInfo& tensor) {
  if (tensor.type() == TensorType::INT4 || tensor.type() == TensorType::UINT4) return 4;
  return tensor.type() == TensorType::INT2 ? 2 : 8 * size_of(get_value_type(tensor));
}

Ints sizes_of(const TensorInfo& tensor) {
  Ints sizes = list_of<int64_t>(tensor.shape());
  if (sizes.size() > kMaxRank) {
    fail("tensor '{}' has {} axes; the limit is {}", tensor_name(tensor), sizes.size(), kMaxRank);
  }
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }) || count_of(sizes) > kMaxElements) {
    fail("tensor '{}' has the shape {}; sizes must not be negative, and the limit is {} elements", tensor_name(tensor),
         describe(to_shape(sizes)), kMaxElements);
  }
  return sizes;
}

ModelFile::ModelFile(std::span<const std::byte> bytes) : bytes_(bytes) {
  // A file above FlatBuffers' size limit keeps its weights after the FlatBuffer.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!VerifyModelBuffer(verifier)) fail("the TFLite file is damaged or cut short");
  model_ = GetModel(bytes.data());
  if (model_->version() != kFormatVersion) {
    fail("expected TFLite format version {}, found {}", kFormatVersion, model_->version());
  }
}

std::string ModelFile::operator_name(const Operator& op) const {
  const OperatorCode& entry = entry_of(model_->codes(), op.code_index(), "operator code");
  // Old files have only the one-byte code, and new ones saturate it.
  const Builtin code = std::max(entry.code(), static_cast<Builtin>(entry.small_code()));
  if (code == Builtin::CUSTOM) return flatbuffers::GetString(entry.custom_code());
  const std::string name = EnumNameBuiltin(code);
  return name.empty() ? fmt::format("builtin operator {}", static_cast<int>(code)) : name;
}

std::vector<uint8_t> ModelFile::read_custom_options(const Operator& op) const {
  if (op.large_options_offset() <= 1) return list_of<uint8_t>(op.custom_options());
  const auto bytes = get_byte_range(op.large_options_offset(), op.large_options_size(), "the custom options");
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  return {first, first + bytes.size()};
}

std::span<const std::byte> ModelFile::get_byte_range(uint64_t offset, uint64_t size, std::string_view owner) const {
  if (offset > bytes_.size() || size > bytes_.size() - offset)
    fail("the data of {} lies beyond the end of the file", owner);
  return bytes_.subspan(offset, size);
}

std::span<const std::byte> ModelFile::data_of(const TensorInfo& tensor) const {
  if (tensor.external_buffer() != 0) {
    fail("tensor '{}' has its data in external buffer {}; external buffers are not supported", tensor_name(tensor),
         tensor.external_buffer());
  }
  if (tensor.buffer() == 0) return {};
  const Buffer& buffer = entry_of(model_->buffers(), tensor.buffer(), "buffer");
  if (buffer.offset() > 1) {
    return get_byte_range(buffer.offset(), buffer.size(), fmt::format("tensor '{}'", tensor_name(tensor)));
  }
  if (!buffer.data()) return {};
  return std::as_bytes(std::span(buffer.data()->data(), buffer.data()->size()));
}

Tensor ModelFile::constant(const TensorInfo& tensor) const {
  const auto data = data_of(tensor);
  if (!tensor.sparsity()) return read_dense(tensor, data, sizes_of(tensor));
  const Tensor stored = read_dense(tensor, data, {std::ssize(data) * 8 / get_bit_count(tensor)});
  return densify(stored, *tensor.sparsity(), sizes_of(tensor));
}

}  // namespace ingot::tfl
