// A child that is forked while another thread initialises a function-local static would wait for that static forever.
// The linker's --wrap (see CMakeLists.txt) routes the Itanium C++ ABI's guard functions here, to delay such a fork.
#include <cxxabi.h>

#include "ports/linux/fork.h"

using ingot::os::ForkGuard;
using StaticGuard = __cxxabiv1::__guard;

extern "C" {

int __real___cxa_guard_acquire(StaticGuard* guard);
void __real___cxa_guard_release(StaticGuard* guard);
void __real___cxa_guard_abort(StaticGuard* guard);

// Returns nonzero if the caller must run the initialiser, and then call one of the other two functions.
int __wrap___cxa_guard_acquire(StaticGuard* guard) {
  ForkGuard::acquire();
  const int must_initialize = __real___cxa_guard_acquire(guard);
  if (!must_initialize) ForkGuard::release();
  return must_initialize;
}

void __wrap___cxa_guard_release(StaticGuard* guard) {
  __real___cxa_guard_release(guard);
  ForkGuard::release();
}

void __wrap___cxa_guard_abort(StaticGuard* guard) {
  __real___cxa_guard_abort(guard);
  ForkGuard::release();
}
}
