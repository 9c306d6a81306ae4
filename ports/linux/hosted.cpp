// The part of the Linux port that a program with a libc takes from there.
#include <pthread.h>
#include <sys/auxv.h>
#include <time.h>

#include "ports/linux/system.h"
#include "runtime/port.h"

namespace ingot {

unsigned long os::auxiliary_value(unsigned long type) { return getauxval(type); }

uint64_t port::nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

uint64_t port::count(uint32_t /*worker*/) { return 0; }

bool port::start_thread(Thread& thread) {
  const auto body = [](void* argument) -> void* {
    auto* self = static_cast<Thread*>(argument);
    self->body(self);
    return nullptr;
  };
  pthread_t handle{};
  if (pthread_create(&handle, nullptr, body, &thread) != 0) return false;
  thread.handle[0] = handle;
  return true;
}

void port::join_thread(Thread& thread) { pthread_join(thread.handle[0], nullptr); }

}  // namespace ingot
