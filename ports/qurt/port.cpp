#include "ports/qurt/port.h"

#include "ports/qurt/system.h"

namespace ingot {
namespace {

uint32_t helpers;  // Of all sessions in this process.

}  // namespace

bool qurt::start_thread(port::Thread& thread) {
  constexpr size_t kStackBytes = 512 << 10;
  QurtThreadAttributes attributes{.priority = static_cast<uint16_t>(qurt_thread_get_priority(qurt_thread_get_id())),
                                  .stack_bytes = kStackBytes,
                                  .stack = memalign(4096, kStackBytes)};
  const auto body = [](void* argument) {
    auto* self = static_cast<port::Thread*>(argument);
    self->body(self);
    qurt_thread_exit(0);
  };
  uint32_t id = 0;
  if (!attributes.stack || qurt_thread_create(&id, &attributes, body, &thread) != 0) {
    free(attributes.stack);
    return false;
  }
  thread.handle[0] = id;
  thread.handle[1] = reinterpret_cast<uintptr_t>(attributes.stack);
  return true;
}

void qurt::join_thread(port::Thread& thread) {
  int status = 0;
  qurt_thread_join(thread.handle[0], &status);      // Fails only if the thread has ended already.
  free(reinterpret_cast<void*>(thread.handle[1]));  // NOLINT(performance-no-int-to-ptr)
}

// A worker that waited for a unit would hold up those that have one at their first barrier, for ever.
bool port::start_thread(Thread& thread) {
  if (__atomic_add_fetch(&helpers, 1, __ATOMIC_RELAXED) < qurt::hvx_units() && qurt::start_thread(thread)) return true;
  __atomic_sub_fetch(&helpers, 1, __ATOMIC_RELAXED);
  return false;
}

void port::join_thread(Thread& thread) {
  qurt::join_thread(thread);
  __atomic_sub_fetch(&helpers, 1, __ATOMIC_RELAXED);
}

uint64_t port::nanoseconds() { return qurt_sysclock_get_hw_ticks() * 625 / 12; }
uint64_t port::count(uint32_t /*worker*/) { return qurt_get_core_pcycles(); }

void port::enter_run() {
  if (qurt_hvx_lock(qurt::kHvx128Bytes) != 0) __builtin_trap();  // The first vector instruction would fault anyway.
}
void port::leave_run() { qurt_hvx_unlock(); }

void port::yield() {}  // Each worker has a hardware thread.
void port::sleep_while(uint32_t* word, uint32_t value) { qurt_futex_wait(word, static_cast<int>(value)); }
void port::wake_all(uint32_t* word) { qurt_futex_wake(word, INT32_MAX); }

}  // namespace ingot
