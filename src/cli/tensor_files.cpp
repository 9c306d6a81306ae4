#include "cli/tensor_files.h"

#include <charconv>

#include "graph/npy.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

std::string format_file_name(std::string_view prefix, size_t index) { return fmt::format("{}{}.npy", prefix, index); }

// Returns the index for which format_file_name gives the name of `path`, if there is one.
std::optional<size_t> parse_file_index(const fs::path& path, std::string_view prefix) {
  const std::string name = path.filename();
  size_t index = 0;
  if (name.starts_with(prefix)) std::from_chars(name.data() + prefix.size(), name.data() + name.size(), index);
  return name == format_file_name(prefix, index) ? std::optional(index) : std::nullopt;
}

}  // namespace

Paths list_tensor_files(const fs::path& directory, std::string_view prefix) {
  Paths paths;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
    if (parse_file_index(entry.path(), prefix) && !entry.is_directory(error)) paths.push_back(entry.path());
  }
  return paths;
}

void write_tensors(const fs::path& directory, std::string_view prefix, std::span<const Tensor> tensors) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) fail("cannot create the directory {}: {}", directory.string(), error.message());
  for (size_t index = 0; index < tensors.size(); ++index) {
    const std::string header = npy_header(tensors[index]);
    replace_file(directory / format_file_name(prefix, index),
                 {std::as_bytes(std::span(header)), tensors[index].bytes()});
  }
  for (const fs::path& path : list_tensor_files(directory, prefix)) {
    if (parse_file_index(path, prefix) >= tensors.size() && !fs::remove(path, error) && error) {
      fail("cannot delete {}, which an earlier run wrote: {}", path.string(), error.message());
    }
  }
}

}  // namespace ingot::cli
