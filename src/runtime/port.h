// What the runtime asks of the system under it. Each folder of ports/ defines these functions.
#pragma once

#include <stdint.h>

namespace ingot::port {

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
constexpr uint32_t kMaxWorkers = 1;
#else
constexpr uint32_t kMaxWorkers = 256;
#endif

// A clock that never goes back.
uint64_t nanoseconds();
// The instructions, packets or cycles of the calling worker so far; 0 where nothing counts them.
uint64_t count(uint32_t worker);

// A port with one worker leaves out all that follows.

// Each worker calls these around its share of a run: to hold the HVX lock, say.
void enter_run();
void leave_run();

struct Thread {
  void (*body)(Thread* thread);
  uintptr_t handle[2];  // For the port.
};

bool start_thread(Thread& thread);
void join_thread(Thread& thread);
// Lets other threads have the processor.
void yield();
// Sleeps if `*word` still holds `value`, as a futex does. May return for no reason.
void sleep_while(uint32_t* word, uint32_t value);
void wake_all(uint32_t* word);

}  // namespace ingot::port
