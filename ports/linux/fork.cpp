#include "ports/linux/fork.h"

#include <pthread.h>

namespace ingot::os {
namespace {

// Guards are readers and fork() is the writer. It has priority, so that overlapping guards cannot starve it.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t fork_lock = kUnlocked;
uint32_t fork_generation = 0;
thread_local uint32_t guard_depth = 0;

// The thread that forks may hold a guard itself, in the initialiser of a static variable.
void prepare_fork() {
  if (guard_depth != 0) pthread_rwlock_unlock(&fork_lock);
  pthread_rwlock_wrlock(&fork_lock);
}

void resume_parent() {
  pthread_rwlock_unlock(&fork_lock);
  if (guard_depth != 0) pthread_rwlock_rdlock(&fork_lock);
}

void resume_child() {
  fork_lock = kUnlocked;
  ++fork_generation;
  if (guard_depth != 0) pthread_rwlock_rdlock(&fork_lock);
}

[[gnu::constructor]] void register_fork_handlers() { pthread_atfork(prepare_fork, resume_parent, resume_child); }

}  // namespace

uint32_t get_fork_generation() { return fork_generation; }

void ForkGuard::acquire() {
  if (guard_depth++ == 0) pthread_rwlock_rdlock(&fork_lock);
}

void ForkGuard::release() {
  if (--guard_depth == 0) pthread_rwlock_unlock(&fork_lock);
}

}  // namespace ingot::os
