#include "cli/npz.h"

#include <zip.h>

#include <memory>

#include "graph/error.h"
#include "graph/npy.h"

namespace ingot::cli {
namespace {

constexpr uint64_t kMaxUncompressedBytes = uint64_t{1} << 31;
constexpr std::string_view kEntrySuffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(std::span<const std::byte> file) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* const source = zip_source_buffer_create(file.data(), file.size(), 0, &error);
  Archive archive(source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr, zip_discard);
  const std::string message = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive) return archive;
  zip_source_free(source);
  fail("it is not a readable .npz archive ({})", message);
}

Tensor read_array(zip_t* archive, const zip_stat_t& entry) try {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(zip_fopen_index(archive, entry.index, 0), zip_fclose);
  if (!stream) fail("{}", zip_strerror(archive));
  // libzip verifies the CRC when a read reaches the end, so this asks for one more byte.
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(entry.size + 1);
  const zip_int64_t size = zip_fread(stream.get(), buffer.get(), entry.size + 1);
  if (size < 0 || zip_fread(stream.get(), &buffer[entry.size], 1) < 0) fail("{}", zip_file_strerror(stream.get()));
  return parse_npy({buffer.get(), static_cast<size_t>(size)});
} catch (const Error& error) {
  fail("entry {}: {}", entry.name, error.what());
}

}  // namespace

std::vector<NamedTensor> parse_npz(std::span<const std::byte> file) {
  const Archive archive = open_archive(file);
  std::vector<zip_stat_t> entries(zip_get_num_entries(archive.get(), 0));
  if (entries.empty()) fail("the archive holds no array");
  uint64_t remaining_bytes = kMaxUncompressedBytes;
  for (size_t index = 0; index < entries.size(); ++index) {
    zip_stat_t& entry = entries[index];
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0) fail("{}", zip_strerror(archive.get()));
    const std::string_view name = entry.name;
    if (name.ends_with("/data.pkl")) fail("it is a PyTorch file, which is not supported; save the tensor as .npy");
    if (!name.ends_with(kEntrySuffix)) fail("it is a ZIP archive but no .npz file: its entry {} is not .npy", name);
    if (entry.size > remaining_bytes) fail("its arrays exceed the limit of 2 GiB; give them as .npy files");
    remaining_bytes -= entry.size;
  }
  std::vector<NamedTensor> arrays;
  for (const zip_stat_t& entry : entries) {
    const std::string name = entry.name;
    arrays.push_back({name.substr(0, name.size() - kEntrySuffix.size()), read_array(archive.get(), entry)});
  }
  return arrays;
}

}  // namespace ingot::cli
