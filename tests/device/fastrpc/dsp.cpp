// A stand-in for a DSP's process, as a Hexagon program for QEMU: a dynamic loader, and the system's libraries over
// Linux.
#include "ports/fastrpc/interface.h"
#include "ports/linux/start.cpp"  // NOLINT(bugprone-suspicious-include)
#include "ports/qemu/packets.h"
#include "ports/qurt/system.h"
#include "tests/device/fastrpc/messages.h"

// NOLINTBEGIN(performance-no-int-to-ptr, readability-identifier-naming)
namespace ingot::test {
namespace {

using fastrpc::Argument;
using os::Call;

bool same(const char* a, const char* b) { return *a == *b && (*a == '\0' || same(a + 1, b + 1)); }

void* system_function(const char* name);

// A loaded ELF shared object.
class Library {
 public:
  bool load(const uint8_t* file) {
    struct Segment {
      uint32_t type, offset, address, physical, file_bytes, bytes, flags, alignment;
    };
    const Items<const Segment> segments{
        reinterpret_cast<const Segment*>(file + *reinterpret_cast<const uint32_t*>(file + 28)),
        *reinterpret_cast<const uint16_t*>(file + 44)};
    for (const Segment& part : segments)
      bytes_ = part.address + part.bytes > bytes_ ? part.address + part.bytes : bytes_;
    base_ = os::map_pages(bytes_);
    os::call(Call::Mprotect, base_, bytes_, 7);
    const uint32_t* dynamic = nullptr;
    for (const Segment& part : segments) {
      if (part.type == 1) __builtin_memcpy(base_ + part.address, file + part.offset, part.file_bytes);
      if (part.type == 2) dynamic = reinterpret_cast<uint32_t*>(base_ + part.address);
    }
    for (; dynamic && dynamic[0] != 0; dynamic += 2) {
      if (dynamic[0] < kTags) tags_[dynamic[0]] = dynamic[1];
    }
    return tags_[kHash] != 0 && relocate(kRelocations, kRelocationBytes) && relocate(kJumps, kJumpBytes);
  }

  void unload() const { os::unmap_pages(base_, bytes_); }

  void* find(const char* name) const {
    for (uint32_t index = 0; index < table<uint32_t>(kHash)[1]; ++index) {
      const Symbol& symbol = table<Symbol>(kSymbols)[index];
      if (symbol.section != 0 && same(table<char>(kStrings) + symbol.name, name)) return base_ + symbol.value;
    }
    return nullptr;
  }

 private:
  enum Tag : uint8_t {
    kJumpBytes = 2,
    kHash = 4,
    kStrings,
    kSymbols,
    kRelocations,
    kRelocationBytes,
    kJumps = 23,
    kTags
  };
  struct Symbol {
    uint32_t name, value, bytes;
    uint16_t kind, section;
  };

  template <class Entry>
  const Entry* table(Tag tag) const {
    return reinterpret_cast<const Entry*>(base_ + tags_[tag]);
  }

  bool relocate(Tag start, Tag bytes) const {
    constexpr uint32_t kRelative = 35;
    struct Relocation {
      uint32_t place, kind, addend;
    };
    for (const Relocation& entry : Items<const Relocation>{table<Relocation>(start), tags_[bytes] / 12}) {
      const Symbol& symbol = table<Symbol>(kSymbols)[entry.kind >> 8];
      void* const target =
          (entry.kind & 0xFF) == kRelative ? base_ : system_function(table<char>(kStrings) + symbol.name);
      if (!target) return false;
      *reinterpret_cast<uint8_t**>(base_ + entry.place) = static_cast<uint8_t*>(target) + entry.addend;
    }
    return true;
  }

  uint8_t* base_ = nullptr;
  uint32_t bytes_ = 0;
  uint32_t tags_[kTags] = {};
};

struct Mapping {
  int descriptor;
  uint8_t* data;
  size_t bytes;
} mappings[4096];

Mapping* mapping_of(int descriptor) {
  for (Mapping& mapping : mappings) {
    if (mapping.descriptor == descriptor) return &mapping;
  }
  return nullptr;
}

// Its address is its ID, and lies in the register `ugp`.
struct Thread {
  port::Thread start;
  void (*body)(void*);
  void* argument;
  uint32_t alive;  // Cleared by the kernel.
  bool holds_hvx;
};

Thread& this_thread() {
  Thread* thread = nullptr;
  asm volatile("%0 = ugp" : "=r"(thread));
  return *thread;
}

constexpr uint32_t kVtcmBytes = 256 << 10;
bool vtcm_taken;
bool hvx_powered;

Answer obey(const Command& command, Argument* arguments) {
  static int (*skeleton)(uint64_t, uint32_t, Argument*);
  const auto descriptor = static_cast<int>(command.handle);
  if (command.kind == Command::Load) {
    void* const library = dlopenbuf("", static_cast<char*>(arguments[0].buffer.data), 0, 0);
    if (library)
      skeleton = reinterpret_cast<decltype(skeleton)>(dlsym(library, static_cast<char*>(arguments[1].buffer.data)));
    return {0, skeleton ? 0 : fastrpc::kUnableToLoad};
  }
  if (command.kind == Command::Invoke) {
    Argument& handle = arguments[buffers_of(command.signature)];
    handle.handle = command.handle;
    const int code = skeleton(command.signature >> 24 < 2 ? 0 : command.handle, command.signature, arguments);
    return {handle.handle, code};
  }
  Mapping* const mapping = mapping_of(command.kind == Command::Map ? 0 : descriptor);
  if (!mapping) return {0, fastrpc::kBadParameter};
  os::unmap_pages(mapping->data, mapping->bytes);
  *mapping = {};
  if (command.kind == Command::Unmap) return {};
  uint8_t* const data = os::map_shared(3, command.handle * kRpcmemPageBytes, command.sizes[0], 1);
  if (data) *mapping = {descriptor, data, command.sizes[0]};
  return {0, data ? 0 : fastrpc::kNoMemory};
}

void* system_function(const char* name) {
#define EXPORT(function) \
  if (same(name, #function)) return reinterpret_cast<void*>(function)
  EXPORT(qurt_thread_create);
  EXPORT(qurt_thread_join);
  EXPORT(qurt_thread_exit);
  EXPORT(qurt_thread_get_id);
  EXPORT(qurt_thread_get_priority);
  EXPORT(qurt_futex_wait);
  EXPORT(qurt_futex_wake);
  EXPORT(qurt_sleep);
  EXPORT(qurt_sysclock_get_hw_ticks);
  EXPORT(qurt_get_core_pcycles);
  EXPORT(qurt_sysenv_get_arch_version);
  EXPORT(qurt_hvx_get_units);
  EXPORT(qurt_hvx_lock);
  EXPORT(qurt_hvx_unlock);
  EXPORT(qurt_mem_cache_clean);
  EXPORT(HAP_power_set);
  EXPORT(HAP_mmap_get);
  EXPORT(HAP_mmap_put);
  EXPORT(HAP_query_avail_VTCM);
  EXPORT(HAP_request_VTCM);
  EXPORT(HAP_release_VTCM);
  EXPORT(memalign);
  EXPORT(free);
  EXPORT(dlopenbuf);
  EXPORT(dlsym);
  EXPORT(dlclose);
  return nullptr;
}

}  // namespace

extern "C" {

int qurt_thread_create(uint32_t* id, QurtThreadAttributes* attributes, void (*body)(void*), void* argument) {
  constexpr long kShareAll = 0x50F00;
  if (attributes->priority == 0 || attributes->priority > 255) return 1;
  auto* thread = static_cast<Thread*>(memalign(8, sizeof(Thread)));
  const auto start = [](port::Thread* first) {
    constexpr long kClearAtExit = 96;  // set_tid_address
    auto* self = reinterpret_cast<Thread*>(first);
    asm volatile("ugp = %0" : : "r"(self));
    os::trap(kClearAtExit, {os::word_of(&self->alive)});
    self->body(self->argument);
    __builtin_trap();  // A thread must end by qurt_thread_exit.
  };
  *thread = {{start, {}}, body, argument, 1, false};
  *id = reinterpret_cast<uintptr_t>(thread);
  return clone_thread(&thread->start, static_cast<uint8_t*>(attributes->stack) + attributes->stack_bytes, kShareAll) <=
         0;
}

int qurt_thread_join(uint32_t id, int* /*status*/) {
  auto* thread = reinterpret_cast<Thread*>(id);
  while (__atomic_load_n(&thread->alive, __ATOMIC_ACQUIRE) != 0) qurt_sleep(100);
  free(thread);
  return 0;
}

void qurt_thread_exit(int status) {
  constexpr long kExit = 93;
  if (this_thread().holds_hvx) __builtin_trap();
  os::trap(kExit, {status});
}

uint32_t qurt_thread_get_id() { return reinterpret_cast<uintptr_t>(&this_thread()); }
int qurt_thread_get_priority(uint32_t /*thread*/) { return 192; }

int qurt_futex_wait(void* word, int value) {
  port::sleep_while(static_cast<uint32_t*>(word), value);
  return 0;
}

int qurt_futex_wake(void* word, int /*threads*/) {
  port::wake_all(static_cast<uint32_t*>(word));
  return 0;
}

void qurt_sleep(uint64_t microseconds) {
  const long pause[2] = {0, static_cast<long>(microseconds * 1000)};
  os::call(Call::Nanosleep, pause, 0);
}

uint64_t qurt_sysclock_get_hw_ticks() { return port::nanoseconds() * 12 / 625; }

// Only networks are measured, and none may run without its unit.
uint64_t qurt_get_core_pcycles() {
  if (!this_thread().holds_hvx) __builtin_trap();
  return qemu::PacketCounter().read();
}

int qurt_sysenv_get_arch_version(uint32_t* version) {
  *version = 0x8466;
  return 0;
}

int qurt_hvx_get_units() { return 0x400; }
int qurt_hvx_lock(int mode) {
  return mode != 1 || !hvx_powered || __atomic_exchange_n(&this_thread().holds_hvx, true, __ATOMIC_RELAXED);
}
int qurt_hvx_unlock() { return !__atomic_exchange_n(&this_thread().holds_hvx, false, __ATOMIC_RELAXED); }
int qurt_mem_cache_clean(uintptr_t /*start*/, size_t /*bytes*/, int /*operation*/, int /*cache*/) { return 0; }

int HAP_power_set(void* /*context*/, HapPowerRequest* request) {
  static int votes;
  votes += request->power_up ? 1 : -1;
  hvx_powered = votes > 0;
  return request->type != 2;
}

int HAP_mmap_get(int descriptor, void** data, uint64_t* /*physical_address*/) {
  const Mapping* mapping = mapping_of(descriptor);
  if (mapping) *data = mapping->data;
  return !mapping;
}
int HAP_mmap_put(int descriptor) { return !mapping_of(descriptor); }

int HAP_query_avail_VTCM(uint32_t* block_bytes, uint32_t* page_bytes, uint32_t* pages) {
  *pages = vtcm_taken ? 0 : 1;
  *block_bytes = *page_bytes = *pages * kVtcmBytes;
  return 0;
}

void* HAP_request_VTCM(uint32_t bytes, uint32_t /*single_page*/) {
  if (vtcm_taken || bytes > kVtcmBytes) return nullptr;
  vtcm_taken = true;
  return memalign(4096, bytes);
}

int HAP_release_VTCM(void* data) {
  vtcm_taken = false;
  free(data);
  return 0;
}

// A block's offset and size lie just before it. It starts with no zeros, as a real heap's need not.
void* memalign(size_t alignment, size_t bytes) {
  const size_t offset = alignment < 8 ? 8 : alignment;
  uint8_t* const pages = os::map_pages(offset + bytes, alignment);
  if (!pages) return nullptr;
  auto* const block = reinterpret_cast<size_t*>(pages + offset);
  block[-1] = offset;
  block[-2] = offset + bytes;
  __builtin_memset(block, 0xA5, bytes < 256 ? bytes : 256);
  return block;
}

void free(void* data) {
  const auto* block = static_cast<size_t*>(data);
  if (data) os::unmap_pages(static_cast<uint8_t*>(data) - block[-1], block[-2]);
}

void* dlopenbuf(const char* /*name*/, const char* file, int /*bytes*/, int /*flags*/) {
  auto* library = static_cast<Library*>(memalign(8, sizeof(Library)));
  *library = {};
  return library->load(reinterpret_cast<const uint8_t*>(file)) ? library : nullptr;
}

void* dlsym(void* library, const char* name) { return static_cast<Library*>(library)->find(name); }

int dlclose(void* library) {
  static_cast<Library*>(library)->unload();
  free(library);
  return 0;
}
}

}  // namespace ingot::test

void ingot::os::main(char** /*arguments*/) {
  using namespace test;
  alignas(8) static uint8_t buffers[kMaxArguments][1 << 20];
  for (Command command{}; read_fully(0, &command, sizeof command) == sizeof command;) {
    Argument arguments[kMaxArguments + 1] = {};
    for (uint32_t i = 0; i < buffers_of(command.signature); ++i) arguments[i].buffer = {buffers[i], command.sizes[i]};
    for (uint32_t i = 0; i < inputs_of(command.signature); ++i) read_fully(0, buffers[i], command.sizes[i]);
    const Answer answer = obey(command, arguments);
    write_fully(1, &answer, sizeof answer);
    for (uint32_t i = inputs_of(command.signature); i < buffers_of(command.signature); ++i)
      write_fully(1, buffers[i], command.sizes[i]);
  }
  for (;;) call(Call::ExitGroup, 0);
}
// NOLINTEND(performance-no-int-to-ptr, readability-identifier-naming)
