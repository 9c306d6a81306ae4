#include "import/onnx/read_tensor.h"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "graph/error.h"
#include "graph/validate.h"
#include "import/lower/convert.h"

namespace ingot::onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;
using ExternalContent = std::optional<std::span<const std::byte>>;

std::string external_field(const TensorProto& proto, std::string_view key) {
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == key) return entry.value();
  }
  return "";
}

// The model's folder. For a model that is a link, as in a Hugging Face cache, also where it leads: to its repository's
// blobs, and from there perhaps to the store that all repositories share, which a marker identifies.
std::vector<fs::path> data_folders(const fs::path& model) {
  std::error_code error;
  const fs::path link = fs::read_symlink(model, error);
  if (error) return {model.parent_path()};
  const fs::path blobs = (model.parent_path() / link).parent_path();
  std::vector folders{model.parent_path(), blobs, fs::weakly_canonical(model, error).parent_path()};
  const fs::path shared = blobs / "../../blobs";
  if (fs::exists(shared / ".huggingface-shared-blobs", error)) folders.push_back(shared);
  return folders;
}

void check_count(const TensorProto& proto, uint64_t found, int64_t expected, std::string_view unit) {
  if (found != expected) fail("tensor '{}': expected {} {} of data, found {}", proto.name(), expected, unit, found);
}

Tensor read_external(const TensorProto& proto, const fs::path& model, const ExternalContent& content, DType dtype,
                     int64_t count) {
  const fs::path path = content ? get_external_location(proto) : external_file(proto, model);
  const auto number = [&](std::string_view key, uint64_t value) {
    const std::string text = external_field(proto, key);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
      fail("tensor '{}': the {} of its external data is '{}', not a number", proto.name(), key, text);
    }
    return value;
  };
  const int64_t length = count * size_of(dtype);
  check_count(proto, number("length", length), length, "bytes");
  const uint64_t offset = number("offset", 0);
  std::error_code error;
  const uint64_t size = content ? content->size() : fs::file_size(path, error);
  if (error) fail("tensor '{}': cannot read {}: {}", proto.name(), path.string(), error.message());
  if (offset > size || length > size - offset) {
    fail("tensor '{}': needs {} bytes at offset {} of {}, which has {}", proto.name(), length, offset, path.string(),
         size);
  }
  Tensor data(dtype, {count});
  if (content) {
    std::ranges::copy(content->subspan(offset, length), data.bytes().begin());
    return data;
  }
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(data.bytes().data()), length)) {
    fail("tensor '{}': cannot read {}", proto.name(), path.string());
  }
  return data;
}

template <class Field>
Tensor read_field(const TensorProto& proto, const Field& field, DType dtype, int64_t count) {
  check_count(proto, field.size(), count, "elements");
  return Tensor::of(dtype, {count}, std::vector(field.begin(), field.end()));
}

// `count` elements, or as many bytes of packed ones.
Tensor read_units(const std::shared_ptr<TensorProto>& owner, const fs::path& model, const ExternalContent& content,
                  DType dtype, int64_t count) {
  TensorProto& proto = *owner;
  if (proto.data_location() == TensorProto::EXTERNAL) return read_external(proto, model, content, dtype, count);
  if (proto.has_raw_data()) {
    check_count(proto, proto.raw_data().size(), count * size_of(dtype), "bytes");
    return {dtype, {count}, {owner, reinterpret_cast<std::byte*>(proto.mutable_raw_data()->data())}};
  }
  switch (dtype) {
    case DType::F32:
      return read_field(proto, proto.float_data(), dtype, count);
    case DType::F64:
      return read_field(proto, proto.double_data(), dtype, count);
    case DType::I64:
      return read_field(proto, proto.int64_data(), dtype, count);
    case DType::U32:
    case DType::U64:
      return read_field(proto, proto.uint64_data(), dtype, count);
    default:
      return read_field(proto, proto.int32_data(), dtype, count);
  }
}

}  // namespace

DType dtype_numbered(int64_t number) {
  using enum DType;
  static const std::map<int64_t, DType> types{
      {TensorProto::BOOL, Bool},
      {TensorProto::INT8, I8},
      {TensorProto::UINT8, U8},
      {TensorProto::INT16, I16},
      {TensorProto::UINT16, U16},
      {TensorProto::INT32, I32},
      {TensorProto::UINT32, U32},
      {TensorProto::INT64, I64},
      {TensorProto::UINT64, U64},
      {TensorProto::FLOAT, F32},
      {TensorProto::DOUBLE, F64},
      {TensorProto::FLOAT16, F16},
      {TensorProto::BFLOAT16, BF16},
      {TensorProto::FLOAT8E4M3FN, F8E4M3FN},
      {TensorProto::FLOAT8E4M3FNUZ, F8E4M3FNUZ},
      {TensorProto::FLOAT8E5M2, F8E5M2},
      {TensorProto::FLOAT8E5M2FNUZ, F8E5M2FNUZ},
      {TensorProto::FLOAT8E8M0, F8E8M0},
      {TensorProto::FLOAT4E2M1, F4E2M1},
      {TensorProto::INT4, I4},
      {TensorProto::UINT4, U4},
      {TensorProto::INT2, I2},
      {TensorProto::UINT2, U2},
  };
  if (const auto found = types.find(number); found != types.end()) return found->second;
  const auto type = static_cast<int>(number);
  fail("the element type {} is not supported",
       TensorProto::DataType_IsValid(type) ? TensorProto::DataType_Name(type) : std::to_string(number));
}

fs::path get_external_location(const TensorProto& proto) {
  return fs::path(external_field(proto, "location")).lexically_normal();
}

fs::path external_file(const TensorProto& proto, const fs::path& model) {
  const fs::path location = get_external_location(proto);
  if (model.empty()) {
    fail("tensor '{}' is in the file {}, so the model must be given by its path", proto.name(), location.string());
  }
  fs::path file = model.parent_path() / location;
  std::error_code error;
  const auto holds_it = [&](const fs::path& folder) {
    const fs::path inside = fs::relative(file, folder, error);  // Resolves symbolic links.
    return !inside.empty() && *inside.begin() != "..";
  };
  const bool is_plain = !location.empty() && !location.has_root_path() && *location.begin() != "..";
  if (!is_plain || std::ranges::none_of(data_folders(model), holds_it)) {
    fail("tensor '{}': its external data '{}' is, or links to, a file outside the model's folder; copy it in",
         proto.name(), location.string());
  }
  return file;
}

Tensor read_tensor(const std::shared_ptr<TensorProto>& proto, const fs::path& model,
                   const ExternalContent& external_content) {
  const DType dtype = dtype_numbered(proto->data_type());
  const Ints sizes(proto->dims().begin(), proto->dims().end());
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }) || count_of(sizes) > kMaxElements) {
    fail("tensor '{}': its sizes must not be negative, nor hold over {} elements", proto->name(), kMaxElements);
  }
  const int width = lower::bit_width(dtype);
  const int per_unit = std::max(8 / width, 1);
  const Tensor units = read_units(proto, model, external_content, dtype, ceil_div(count_of(sizes), per_unit));
  if (per_unit == 1 && dtype != DType::Bool) return units.viewed_as(dtype, sizes);
  Tensor result(dtype, sizes);
  for (int64_t i = 0; i < result.count(); ++i) {
    const int bits = (units.elements<uint8_t>()[i / per_unit] >> (i % per_unit * width)) & ((1 << width) - 1);
    result.elements<uint8_t>()[i] = dtype == DType::Bool ? std::min(bits, 1) : bits;
  }
  return result;
}

}  // namespace ingot::onnx
