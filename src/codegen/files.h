// Whole files, read into memory and written without ever being seen in part.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace ingot {

// Read-only bytes and whatever keeps them alive.
struct Blob {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  std::filesystem::path path;  // The regular file that they came from, if any.

  static Blob holding(std::vector<std::byte> bytes);
  static Blob copy_of(std::span<const std::byte> bytes) { return holding({bytes.begin(), bytes.end()}); }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

// Returns a snapshot, which later writes to the file do not affect. That of a regular file is page-aligned, and shares
// its memory with any equal snapshot. A Git LFS pointer is an Error.
Blob read_whole_file(const std::filesystem::path& path);
// Maps a regular file without a copy. Only for files that are replaced by renaming, as cache entries are.
Blob map_whole_file(const std::filesystem::path& path);

// Throws an Error that names the file as `name` if `content` is a Git LFS pointer.
void reject_git_lfs_pointer(std::string_view content, std::string_view name);

// Ends the name of a file that `replace_file` has not finished.
constexpr std::string_view kPartialSuffix = ".ingot-partial";

// Writes the parts in order. On any failure, a file that was at `path` stays as it was.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts);
inline void replace_file(const std::filesystem::path& path, std::string_view text) {
  replace_file(path, {std::as_bytes(std::span(text))});
}

}  // namespace ingot
