#include "cli/input_files.h"

#include <algorithm>

#include "cli/audio.h"
#include "cli/file_format.h"
#include "cli/image.h"
#include "cli/npz.h"
#include "graph/npy.h"

namespace ingot::cli {
namespace {

struct InputArgument {
  std::optional<std::string> input_name;
  std::string path;
};

InputArgument parse_input_argument(const std::string& text) {
  const size_t separator = text.find('=');
  std::error_code error;
  if (separator == std::string::npos || std::filesystem::exists(text, error)) return {std::nullopt, text};
  return {text.substr(0, separator), text.substr(separator + 1)};
}

// One file, or one array of an archive, before it is assigned to an input.
struct InputSource {
  std::string path;
  std::optional<size_t> input_index;
  std::function<InputData(const Signature& input)> read;
};

// One axis may be free: the file's length gives its size.
Tensor parse_raw(const Blob& file, const Signature& input) {
  const auto is_open = [](const SizeRange& range) { return range.low != range.high; };
  if (!input.shape || std::ranges::count_if(*input.shape, is_open) > 1) {
    fail("raw elements do not tell their shape; give --shape {}=SHAPE, or a .npy file", input.name);
  }
  Ints sizes;
  for (const SizeRange& range : *input.shape) sizes.push_back(is_open(range) ? 1 : range.low);
  const int64_t count = std::ssize(file.bytes) / size_of(input.dtype);
  if (const auto open = std::ranges::find_if(*input.shape, is_open); open != input.shape->end()) {
    sizes[open - input.shape->begin()] = count / std::max<int64_t>(count_of(sizes), 1);
  }
  if (count != count_of(sizes) || file.bytes.size() % size_of(input.dtype) != 0) {
    fail("it has no known format, and its {} bytes are not raw {} {}", file.bytes.size(), describe(*input.shape),
         name_of(input.dtype));
  }
  Tensor tensor(input.dtype, sizes);
  std::ranges::copy(file.bytes, tensor.bytes().begin());
  return tensor;
}

// For the formats that hold one tensor without a name.
InputData decode_file(const Blob& file, const FileFormat& format, const Signature& input, const ImageOptions& options) {
  if (format.kind == FileKind::Raw) return {parse_raw(file, input)};
  if (format.kind == FileKind::Npy) return {parse_npy(file.bytes)};
  if (format.kind == FileKind::Image) {
    const auto image = std::make_shared<Image>(file, input);
    return {Tensor(input.dtype, image->sizes()),
            [image, options](const ProgramTensor& compiled) { return image->to_input(compiled, options); }};
  }
  if (format.kind == FileKind::Audio) {
    const auto audio = std::make_shared<Audio>(file.bytes, input);
    return {Tensor(input.dtype, audio->sizes()),
            [audio](const ProgramTensor& compiled) { return audio->to_input(compiled); }};
  }
  fail("its format, {}, is not supported; convert it to .npy, PNG or WAV", format.name);
}

std::optional<size_t> find_input(const std::vector<Signature>& inputs, const std::string& name) {
  const auto has_name = [&](const Signature& input) { return input.name == name || input.alias == name; };
  if (name.empty() || std::ranges::none_of(inputs, has_name)) return std::nullopt;
  return index_named(inputs, name, "input");
}

// Returns the array for input `input_index`: the only one, or else the one whose key names that input.
const NamedTensor& select_array(const std::vector<NamedTensor>& arrays, const std::vector<Signature>& inputs,
                                size_t input_index) {
  std::string keys;
  for (const NamedTensor& array : arrays) {
    if (arrays.size() == 1 || find_input(inputs, array.name) == input_index) return array;
    keys += fmt::format("{}'{}'", keys.empty() ? "" : ", ", array.name);
  }
  fail("it has no array '{}'; its keys are {}", inputs[input_index].name, keys);
}

// A key selects an input. A single array, and arr_0, arr_1, ... of numpy.savez(file, a, b), may also go by order.
std::vector<InputSource> list_array_sources(const std::vector<NamedTensor>& arrays, const std::string& path,
                                            const std::vector<Signature>& inputs, std::optional<size_t> input_index) {
  const auto make_source = [&](const NamedTensor& array, std::optional<size_t> index) {
    return InputSource{path, index, [tensor = array.tensor](const Signature&) { return InputData{tensor}; }};
  };
  if (input_index) return {make_source(select_array(arrays, inputs, *input_index), input_index)};
  std::vector<InputSource> sources;
  size_t positional_count = 0;
  for (const NamedTensor& array : arrays) {
    const bool is_positional = array.name == fmt::format("arr_{}", positional_count);
    positional_count += is_positional;
    sources.push_back(make_source(array, is_positional || arrays.size() == 1
                                             ? find_input(inputs, array.name)
                                             : index_named(inputs, array.name, "input")));
  }
  return sources;
}

std::vector<InputSource> list_sources(const InputArgument& argument, const std::vector<Signature>& inputs,
                                      const ImageOptions& options) {
  std::optional<size_t> input_index;
  if (argument.input_name) input_index = index_named(inputs, *argument.input_name, "input");
  const Blob file = read_whole_file(argument.path);
  const FileFormat format = detect_file_format(argument.path, file);
  // A raw file may start like any format.
  const std::string hint =
      format.kind == FileKind::Raw || format.kind == FileKind::Npy
          ? ""
          : fmt::format(". It was recognised as {}; name a file of raw elements *.raw", format.name);
  try {
    if (format.kind == FileKind::Zip)
      return list_array_sources(parse_npz(file.bytes), argument.path, inputs, input_index);
    if (format.kind == FileKind::TensorProto) {
      return list_array_sources({parse_tensor_proto(file.bytes)}, argument.path, inputs, input_index);
    }
  } catch (const Error& error) {
    fail("cannot use {} as an input: {}{}", argument.path, error.what(), hint);
  }
  const auto read = [=](const Signature& input) {
    try {
      return decode_file(file, format, input, options);
    } catch (const Error& error) {
      fail("cannot use {} as input '{}': {}{}", argument.path, input.name, error.what(), hint);
    }
  };
  return {{argument.path, input_index, read}};
}

}  // namespace

Paths get_input_paths(const Arguments& arguments) {
  Paths paths;
  for (const std::string& text : arguments.inputs) paths.emplace_back(parse_input_argument(text).path);
  return paths;
}

// Sources that name no input go to the remaining inputs, in order.
std::vector<std::optional<InputData>> read_input_files(const std::vector<Signature>& inputs, size_t positional_count,
                                                       const Arguments& arguments) {
  std::vector<InputSource> sources;
  for (const std::string& text : arguments.inputs) {
    std::ranges::move(list_sources(parse_input_argument(text), inputs, arguments.image), std::back_inserter(sources));
  }
  std::ranges::stable_partition(sources, [](const InputSource& source) { return source.input_index.has_value(); });
  std::vector<std::optional<InputData>> data(inputs.size());
  for (const InputSource& source : sources) {
    const auto first_missing = std::ranges::find_if(data, [](const auto& entry) { return !entry; });
    const size_t index = source.input_index.value_or(first_missing - data.begin());
    if (!source.input_index && index >= positional_count) {
      fail("{} input files or arrays are given, but the network takes {}", sources.size(), positional_count);
    }
    if (data[index]) fail("input '{}' is given twice, the second time by {}", inputs[index].name, source.path);
    data[index] = source.read(inputs[index]);
  }
  return data;
}

}  // namespace ingot::cli
