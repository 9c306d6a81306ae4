#include "session/shared_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string_view>
#include <unordered_map>

#include "graph/error.h"

namespace ingot {
namespace {

using Bytes = std::span<const std::byte>;

// Each run is a mapping, of which a process may have only so many.
constexpr size_t kShortestRun = 64 << 10;

Bytes whole_pages(Bytes bytes, size_t page) {
  bytes = bytes.subspan(std::min(bytes.size(), -reinterpret_cast<uintptr_t>(bytes.data()) % page));
  return bytes.first(bytes.size() / page * page);
}

// Enough of a page to find its likely twin by.
std::string_view start_of(Bytes pages) { return {reinterpret_cast<const char*>(pages.data()), 256}; }

size_t equal_length(Bytes a, Bytes b, size_t page) {
  size_t length = 0;
  while (length < std::min(a.size(), b.size()) && std::memcmp(&a[length], &b[length], page) == 0) length += page;
  return length;
}

bool map_over(Bytes place, const std::byte* source) {
  // An old size of 0 asks for a second mapping of the same file, and is refused for private memory.
  void* twin = ::mremap(const_cast<std::byte*>(source), 0, place.size(), MREMAP_MAYMOVE);
  if (twin == MAP_FAILED) return false;
  if (::mremap(twin, place.size(), place.size(), MREMAP_MAYMOVE | MREMAP_FIXED, place.data()) == MAP_FAILED) {
    const int error = errno;
    ::munmap(twin, place.size());
    fail("cannot map shared weights: {}", std::strerror(error));
  }
  return true;
}

}  // namespace

PageRuns share_pages(Bytes fresh, const PageRuns& earlier) {
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  fresh = whole_pages(fresh, page);
  if (earlier.empty()) return {fresh};
  std::unordered_map<std::string_view, Bytes> runs_from;
  for (Bytes run : earlier) {
    for (; !run.empty(); run = run.subspan(page)) runs_from.try_emplace(start_of(run), run);
  }
  PageRuns own;
  size_t own_start = 0;
  for (size_t offset = 0; offset < fresh.size();) {
    const Bytes rest = fresh.subspan(offset);
    const auto twin = runs_from.find(start_of(rest));
    const size_t length = twin == runs_from.end() ? 0 : equal_length(rest, twin->second, page);
    if (length >= kShortestRun && map_over(rest.first(length), twin->second.data())) {
      own.push_back(fresh.subspan(own_start, offset - own_start));
      own_start = offset + length;
    }
    offset += std::max(length, page);
  }
  own.push_back(fresh.subspan(own_start));
  return own;
}

}  // namespace ingot
