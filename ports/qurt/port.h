#pragma once

#include "runtime/port.h"

namespace ingot::qurt {

// port::start_thread, which is for helpers, gives no more threads than there are HVX units to lock. This has no limit.
bool start_thread(port::Thread& thread);
void join_thread(port::Thread& thread);

}  // namespace ingot::qurt
