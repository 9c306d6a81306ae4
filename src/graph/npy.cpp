#include "graph/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "graph/error.h"
#include "graph/validate.h"

namespace ingot {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSpace = " \t\n";

// NumPy's code for a type, without the byte order.
std::string type_code(DType type) {
  const char kind = type == DType::Bool                    ? 'b'
                    : is_unsigned(type)                    ? 'u'
                    : is_integer(type)                     ? 'i'
                    : is_float(type) || type == DType::F16 ? 'f'
                                                           : 'V';
  return fmt::format("{}{}", kind, size_of(type));
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The header from where the value of `key` starts.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) fail("its header has no '{}'", key);
  return skip(header.substr(colon + 1), kSpace);
}

// With its byte order, such as "<f4".
std::string_view parse_descr(std::string_view header) {
  const std::string_view value = value_of(header, "descr");
  const size_t end = value.find_first_of("'\"", 1);
  if (value.find_first_of("'\"") != 0 || end == std::string_view::npos || end < 3) {
    fail("it holds records, not plain numbers");
  }
  return value.substr(1, end - 1);
}

DType dtype_of(std::string_view descr) {
  for (int type = 0; type <= static_cast<int>(DType::F16); ++type) {
    if (descr.substr(1) == type_code(static_cast<DType>(type))) return static_cast<DType>(type);
  }
  fail("its element type '{}' is not a bool, an integer or a float of up to 64 bits", descr.substr(0, 16));
}

Ints parse_sizes(std::string_view header) {
  std::string_view rest = value_of(header, "shape");
  if (!rest.starts_with('(')) fail("its shape is not a tuple");
  Ints sizes;
  for (rest = skip(rest.substr(1), kSpace); !rest.starts_with(')'); rest = skip(rest, ", L")) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size);
    if (error != std::errc() || size < 0 || size > kMaxElements) fail("its shape is not a tuple of sizes");
    if (sizes.size() == kMaxRank) fail("it has more than {} axes", kMaxRank);
    sizes.push_back(size);
    rest.remove_prefix(end - rest.data());
  }
  return sizes;
}

void copy_from_column_major(std::span<const std::byte> from, const Tensor& to) {
  const int width = size_of(to.dtype());
  const Ints strides = row_major_strides(to.sizes());
  for (int64_t index = 0; index < to.count(); ++index) {
    int64_t place = 0;
    int64_t rest = index;
    for (int axis = 0; axis < to.rank(); ++axis) {
      place += rest % to.sizes()[axis] * strides[axis];
      rest /= to.sizes()[axis];
    }
    std::memcpy(&to.bytes()[place * width], &from[index * width], width);
  }
}

}  // namespace

bool is_npy(std::span<const std::byte> file) { return as_text(file).starts_with(kMagic); }

Tensor parse_npy(std::span<const std::byte> file) {
  const auto take = [&](size_t count) {
    if (count > file.size()) fail("it is cut short in its header");
    const auto taken = file.first(count);
    file = file.subspan(count);
    return taken;
  };
  if (!is_npy(take(kMagic.size()))) fail("it is not a .npy file");
  const int version = std::to_integer<int>(take(2)[0]);
  if (version < 1 || version > 3) fail("it has .npy version {}, and 1 to 3 are known", version);
  const auto length_field = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  const std::string_view header = as_text(take(length));

  const std::string_view descr = parse_descr(header);
  const DType dtype = dtype_of(descr);
  const Ints sizes = parse_sizes(header);
  const int width = size_of(dtype);
  if (file.size() % width != 0 || file.size() / width != count_of(sizes)) {
    fail("its header says {} {}, but {} bytes follow", describe(to_shape(sizes)), name_of(dtype), file.size());
  }

  Tensor tensor(dtype, sizes);
  if (value_of(header, "fortran_order").starts_with("True") && tensor.count() > 0) {
    copy_from_column_major(file, tensor);
  } else {
    std::ranges::copy(file, tensor.bytes().begin());
  }
  for (int64_t index = 0; descr[0] == '>' && index < tensor.count(); ++index) {
    std::ranges::reverse(tensor.bytes().subspan(index * width, width));
  }
  return tensor;
}

std::string npy_header(const Tensor& tensor) {
  std::string sizes;
  for (const int64_t size : tensor.sizes()) sizes += fmt::format("{}, ", size);
  std::string fields = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                   size_of(tensor.dtype()) == 1 ? '|' : '<', type_code(tensor.dtype()), sizes);
  // The data starts at a multiple of 64, after a newline.
  constexpr int64_t kPrefix = kMagic.size() + 4;
  fields.resize(round_up(kPrefix + std::ssize(fields) + 1, 64) - kPrefix, ' ');
  fields.back() = '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(fields.size()), static_cast<char>(fields.size() >> 8)};
  return std::string(kMagic).append(version_and_length, sizeof(version_and_length)).append(fields);
}

}  // namespace ingot
