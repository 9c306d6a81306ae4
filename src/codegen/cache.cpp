#include "codegen/cache.h"

#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <optional>

#include "codegen/setting.h"
#include "codegen/work_folder.h"
#include "graph/error.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kDefaultMegabytes = 4096;
constexpr size_t kMaxEntries = 8192;  // Every store lists the folder.
constexpr std::string_view kEntrySuffix = ".ingot-cache";

// An entry is the content, then this hash of it.
using Seal = XXH64_hash_t;
Seal seal_of(std::span<const std::byte> content) { return XXH3_64bits(content.data(), content.size()); }

// Empty if the user has no home.
fs::path cache_folder() {
  if (const auto chosen = setting("INGOT_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const auto caches = setting("XDG_CACHE_HOME"); !caches.empty()) return fs::path(caches) / "ingot";
  if (const auto home = setting("HOME"); !home.empty()) return fs::path(home) / ".cache/ingot";
  return {};
}

uint64_t capacity_bytes() {
  const std::string_view text = setting("INGOT_CACHE_MB");
  if (text.empty()) return kDefaultMegabytes << 20;
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
  if (error != std::errc() || end != text.end()) fail("INGOT_CACHE_MB must be a whole number, not '{}'", text);
  return uint64_t{megabytes} << 20;
}

std::optional<Blob> load(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return std::nullopt;
  Blob entry;
  try {
    entry = map_whole_file(path);
  } catch (const Error&) {
    return std::nullopt;  // Another process has just evicted it.
  }
  if (entry.bytes.size() < sizeof(Seal)) return std::nullopt;
  const auto stored = entry.bytes.last(sizeof(Seal));
  entry.bytes = entry.bytes.first(entry.bytes.size() - sizeof(Seal));
  const Seal seal = seal_of(entry.bytes);
  if (!std::ranges::equal(stored, std::as_bytes(std::span(&seal, 1)))) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return entry;
}

// Removes the least recently used entries until one more of `incoming` bytes fits, and what killed writers left.
void make_room(const fs::path& folder, uint64_t incoming, uint64_t capacity) {
  struct Entry {
    std::pair<time_t, int64_t> used;
    uint64_t bytes;
    fs::path path;
  };
  constexpr time_t kAbandonedSeconds = 3600;
  std::vector<Entry> entries;
  std::error_code ignored;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    struct stat status{};
    if (::stat(file.path().c_str(), &status) != 0) continue;
    if (file.path().native().ends_with(kEntrySuffix)) {
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, uint64_t(status.st_size), file.path()});
    } else if (file.path().native().ends_with(kPartialSuffix) && status.st_mtime + kAbandonedSeconds < time(nullptr)) {
      fs::remove(file.path(), ignored);
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t total = incoming;
  size_t count = 1;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > capacity || ++count > kMaxEntries) fs::remove(entry.path, ignored);
  }
}

bool store(const fs::path& path, std::span<const std::byte> content, uint64_t capacity) {
  const uint64_t bytes = content.size() + sizeof(Seal);
  if (bytes > capacity) return false;
  try {
    // Entries are native code, so no other user may write them.
    if (fs::create_directories(path.parent_path())) fs::permissions(path.parent_path(), fs::perms::owner_all);
    make_room(path.parent_path(), bytes, capacity);
    const Seal seal = seal_of(content);
    replace_file(path, {content, std::as_bytes(std::span(&seal, 1))});
    return true;
  } catch (const std::runtime_error&) {
    return false;  // A full or read-only disk.
  }
}

}  // namespace

Key& Key::add(std::span<const std::byte> bytes) {
  const XXH128_hash_t field = XXH3_128bits(bytes.data(), bytes.size());
  const uint64_t chain[] = {high_, low_, field.high64, field.low64};
  const XXH128_hash_t next = XXH3_128bits(chain, sizeof(chain));
  high_ = next.high64;
  low_ = next.low64;
  return *this;
}

Key& Key::add(const std::vector<std::string>& texts) {
  add(std::ssize(texts));
  for (const std::string& text : texts) add(text);
  return *this;
}

std::string Key::text() const { return fmt::format("{:016x}{:016x}", high_, low_); }

Blob cached(const Key& key, const std::function<Blob()>& make) {
  const fs::path folder = cache_folder();
  const uint64_t capacity = capacity_bytes();
  if (folder.empty() || capacity == 0 || WorkFolder::kept()) return make();

  const fs::path path = folder / key.text().append(kEntrySuffix);
  if (const auto entry = load(path)) return *entry;
  Blob made = make();
  // The mapped file takes no memory of this process's own, and lets `perf` find the symbols.
  return store(path, made.bytes, capacity) ? load(path).value_or(made) : made;
}

}  // namespace ingot
