#include "ports/linux/system.h"

#include "ports/linux/syscall.h"
#include "runtime/port.h"

namespace ingot::os {
namespace {

constexpr long kRead = 1;
constexpr long kWrite = 2;
constexpr long kExecute = 4;
constexpr size_t kHugePage = 2 << 20;
// From here on a region spans more small pages than a first-level TLB maps, and scattered pages start to collide in L2.
constexpr size_t kHugeFrom = 512 << 10;

size_t page_size() { return auxiliary_value(6); }  // AT_PAGESZ

uintptr_t align_up(uintptr_t value, size_t alignment) { return (value + alignment - 1) & ~(alignment - 1); }

size_t granule_for(size_t bytes) { return bytes >= kHugeFrom ? kHugePage : page_size(); }

size_t mapped_size(size_t bytes) { return align_up(bytes == 0 ? 1 : bytes, granule_for(bytes)); }

// The first two numbers in a short file; 0 for those that are missing.
struct Numbers {
  uint64_t values[2] = {};

  explicit Numbers(const char* path) {
    const long file = open_file(path, false);
    if (file < 0) return;
    char text[64];
    const size_t length = read_fully(file, text, sizeof text);
    call(Call::Close, file);
    for (size_t at = 0, found = 0; at < length && found < 2; ++at) {
      if (text[at] >= '0' && text[at] <= '9') {
        values[found] = values[found] * 10 + (text[at] - '0');
      } else if (values[found] != 0) {
        ++found;
      }
    }
  }
};

size_t transfer(Call direction, long file, const uint8_t* data, size_t bytes) {
  size_t done = 0;
  while (done < bytes) {
    const long moved = call(direction, file, data + done, bytes - done);
    if (moved == kInterrupted) continue;
    if (moved <= 0) break;
    done += moved;
  }
  return done;
}

}  // namespace

uint32_t processor_count() {
  unsigned long mask[128] = {};
  call(Call::GetAffinity, 0, sizeof mask, mask);
  uint32_t count = 0;
  for (const unsigned long word : mask) count += __builtin_popcountl(word);
  // Two threads of one core share its multipliers. A mask of one or two was most likely chosen by hand.
  if (count > 2 && Numbers("/sys/devices/system/cpu/smt/active").values[0] == 1) count = (count + 1) / 2;
  if (const Numbers limit("/sys/fs/cgroup/cpu.max"); limit.values[1] != 0) {  // "QUOTA PERIOD", or "max PERIOD"
    const uint64_t quota = (limit.values[0] + limit.values[1] - 1) / limit.values[1];
    if (quota < count) count = quota;
  }
  return count == 0 ? 1 : count < port::kMaxWorkers ? count : port::kMaxWorkers;
}

uint64_t memory_bytes() { return Numbers("/proc/meminfo").values[0] * 1024; }

uint8_t* map_pages(size_t bytes, size_t alignment) {
  constexpr long kPrivateAnonymous = 0x22;
  constexpr long kAdviseHugePages = 14;
  if (bytes > SIZE_MAX / 4 * 3 || alignment > SIZE_MAX / 8) return nullptr;
  const size_t size = mapped_size(bytes);
  if (alignment < granule_for(bytes)) alignment = granule_for(bytes);
  const size_t slack = alignment - page_size();
  const uintptr_t mapped = call(Call::Mmap, 0, size + slack, kRead | kWrite, kPrivateAnonymous, -1, 0);
  if (mapped > static_cast<uintptr_t>(-4096)) return nullptr;
  const uintptr_t start = align_up(mapped, alignment);
  if (start != mapped) call(Call::Munmap, mapped, start - mapped);
  if (start != mapped + slack) call(Call::Munmap, start + size, mapped + slack - start);
  if (bytes >= kHugeFrom) call(Call::Madvise, start, size, kAdviseHugePages);
  return reinterpret_cast<uint8_t*>(start);  // NOLINT(performance-no-int-to-ptr)
}

uint8_t* map_shared(long file, uint64_t offset, size_t bytes, size_t alignment) {
  constexpr long kSharedFixed = 0x11;
  constexpr int kOffsetShift = sizeof(long) == 4 ? 12 : 0;  // A 32-bit system's call is mmap2.
  uint8_t* const pages = map_pages(bytes, alignment);
  if (!pages || bytes == 0) return pages;
  const auto place = static_cast<long>(offset >> kOffsetShift);
  if (call(Call::Mmap, pages, bytes, kRead | kWrite, kSharedFixed, file, place) == word_of(pages)) return pages;
  unmap_pages(pages, bytes);
  return nullptr;
}

void unmap_pages(const void* pages, size_t bytes) {
  if (pages) call(Call::Munmap, pages, mapped_size(bytes));
}

// On AArch64 the kernel cleans the instruction cache as it makes a page executable.
bool make_executable(const Network& network) {
  const format::Range& code = network.header().code;
  return call(Call::Mprotect, network.file(), code.offset + code.bytes, kRead | kExecute) == 0;
}

long open_file(const char* path, bool for_writing) {
  constexpr long kCloseOnExec = 02000000;
  constexpr long kCreateAnew = 01 | 0100 | 01000;  // O_WRONLY, O_CREAT, O_TRUNC
  return call(Call::Openat, kCurrentFolder, path, kCloseOnExec | (for_writing ? kCreateAnew : 0), 0600);
}

size_t read_fully(long file, void* to, size_t bytes) {
  return transfer(Call::Read, file, static_cast<uint8_t*>(to), bytes);
}

size_t write_fully(long file, const void* from, size_t bytes) {
  return transfer(Call::Write, file, static_cast<const uint8_t*>(from), bytes);
}

}  // namespace ingot::os

namespace ingot::port {

void enter_run() {}
void leave_run() {}

void yield() { os::call(os::Call::Yield); }

void sleep_while(uint32_t* word, uint32_t value) {
  constexpr long kWaitPrivate = 128;
  os::call(os::Call::Futex, word, kWaitPrivate, value, 0);
}

void wake_all(uint32_t* word) {
  constexpr long kWakePrivate = 129;
  os::call(os::Call::Futex, word, kWakePrivate, INT32_MAX);
}

}  // namespace ingot::port
