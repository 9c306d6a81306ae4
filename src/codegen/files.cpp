#include "codegen/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <random>

#include "codegen/descriptor.h"
#include "codegen/process_local.h"
#include "ports/linux/system.h"
#include "runtime/git_lfs.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// A pipe may never end.
constexpr size_t kMaxStreamBytes = size_t{1} << 31;

Blob read_stream(const Descriptor& file, const fs::path& path) {
  std::vector<std::byte> bytes;
  std::array<std::byte, 1 << 16> piece;
  while (const ssize_t count = ::read(file.number(), piece.data(), piece.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read " + path.string());
    if (bytes.size() + count > kMaxStreamBytes)
      fail("{} is a stream of over 2 GiB; give a regular file", path.string());
    bytes.insert(bytes.end(), piece.begin(), piece.begin() + count);
  }
  return Blob::holding(std::move(bytes));
}

struct stat get_file_status(const Descriptor& file, const fs::path& path) {
  struct stat status{};
  if (::fstat(file.number(), &status) != 0) fail_to("read " + path.string());
  return status;
}

// The live snapshots of regular files, so that sessions of one model or network hold its bytes once.
class SnapshotRegistry {
 public:
  // Returns a live snapshot whose `size` bytes equal those of `snapshot`, or else registers and returns `snapshot`.
  std::shared_ptr<const std::byte> deduplicate(std::shared_ptr<const std::byte> snapshot, size_t size) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [](const Entry& entry) { return entry.data.expired(); });
    for (const Entry& entry : entries_) {
      auto existing = entry.size == size ? entry.data.lock() : nullptr;
      if (existing && std::memcmp(existing.get(), snapshot.get(), size) == 0) return existing;
    }
    entries_.push_back({snapshot, size});
    return snapshot;
  }

 private:
  struct Entry {
    std::weak_ptr<const std::byte> data;
    size_t size;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

Blob read_regular_file(const Descriptor& file, const fs::path& path, const struct stat& status) {
  const size_t size = status.st_size;
  auto* const pages = reinterpret_cast<std::byte*>(os::map_pages(size));
  if (!pages) fail("cannot read {}: out of memory for its {} bytes", path.string(), size);
  std::shared_ptr<const std::byte> snapshot(pages, [size](const std::byte* start) { os::unmap_pages(start, size); });
  const size_t read_size = os::read_fully(file.number(), pages, size);
  const struct stat final_status = get_file_status(file, path);
  if (final_status.st_size != status.st_size || final_status.st_mtim.tv_sec != status.st_mtim.tv_sec ||
      final_status.st_mtim.tv_nsec != status.st_mtim.tv_nsec) {
    fail("cannot read {}: it was modified during the read", path.string());
  }
  if (read_size != size) fail("cannot read {}: the read failed after {} of {} bytes", path.string(), read_size, size);

  // Never destroyed, since other threads may still read files while the process exits.
  static const auto& registry = *new ProcessLocal<SnapshotRegistry>;
  snapshot = registry->deduplicate(std::move(snapshot), size);
  return {{snapshot.get(), size}, snapshot, path};
}

void write_parts(const Descriptor& file, std::initializer_list<std::span<const std::byte>> parts,
                 std::string_view action) {
  for (std::span<const std::byte> rest : parts) {
    while (!rest.empty()) {
      const ssize_t count = ::write(file.number(), rest.data(), rest.size());
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_to(action);
      rest = rest.subspan(count);
    }
  }
}

}  // namespace

Blob Blob::holding(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {*owner, owner};
}

void reject_git_lfs_pointer(std::string_view content, std::string_view name) {
  if (is_git_lfs_pointer(content.data(), content.size())) fail("{} {}", name, kGitLfsPointerMessage);
}

Blob read_whole_file(const fs::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "read " + path.string());
  const struct stat status = get_file_status(file, path);
  const bool has_size = S_ISREG(status.st_mode) && status.st_size > 0;
  Blob content = has_size ? read_regular_file(file, path, status) : read_stream(file, path);
  reject_git_lfs_pointer(content.text(), path.string());
  return content;
}

Blob map_whole_file(const fs::path& path) {
  const std::string action = "map " + path.string();
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action);
  const size_t size = get_file_status(file, path).st_size;
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.number(), 0);
  if (start == MAP_FAILED) fail_to(action);
  const std::shared_ptr<void> owner(start, [size](void* mapped) { ::munmap(mapped, size); });
  return {{static_cast<const std::byte*>(start), size}, owner, path};
}

void replace_file(const fs::path& path, std::initializer_list<std::span<const std::byte>> parts) {
  const std::string action = "write " + path.string();
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  // Renaming would replace a pipe, a terminal or a link itself, not what it leads to.
  if (fs::is_other(old)) return write_parts({::open(path.c_str(), O_WRONLY | O_CLOEXEC), action}, parts, action);

  const fs::path destination = fs::exists(old) ? fs::canonical(path) : path;
  const fs::path partial = destination.parent_path() / fmt::format(".{:08x}{}", std::random_device()(), kPartialSuffix);
  const Descriptor file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), action);
  if (fs::exists(old)) fs::permissions(partial, old.permissions(), error);  // A private file stays private.
  try {
    write_parts(file, parts, action);
    if (::rename(partial.c_str(), destination.c_str()) != 0) fail_to(action);
  } catch (const Error&) {
    fs::remove(partial, error);
    throw;
  }
}

}  // namespace ingot
