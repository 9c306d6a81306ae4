// What a libc would do for a program that has none: start-up, threads and the clock. The program defines os::main.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "ports/common/builtins.cpp"
#include "ports/linux/system.cpp"
// NOLINTEND(bugprone-suspicious-include)

// clone_thread(thread, stack_top, flags) calls thread->body(thread), which never returns, on a new thread.
#if defined(__x86_64__)
asm(R"(
.text
.globl _start
_start:
  mov %rsp, %rdi
  call start_program
clone_thread:
  mov %rdi, %r9
  mov %rdx, %rdi
  mov $56, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:mov %r9, %rdi
  call *(%rdi)
)");
#elif defined(__aarch64__)
asm(R"(
.text
.globl _start
_start:
  mov x0, sp
  bl start_program
clone_thread:
  mov x9, x0
  mov x0, x2
  mov x8, 220
  svc 0
  cbz x0, 1f
  ret
1:mov x0, x9
  ldr x9, [x0]
  blr x9
)");
#elif defined(__hexagon__)
asm(R"(
.text
.globl _start
_start:
  r0 = r29
  r29 = and(r29, #-128)
  call start_program
clone_thread:
  r7 = r0
  r0 = r2
  r6 = #220
  trap0(#1)
  p0 = cmp.eq(r0, #0)
  if (!p0) jumpr r31
  r0 = r7
  r1 = memw(r7)
  callr r1
)");
#endif
extern "C" long clone_thread(ingot::port::Thread* thread, void* stack_top, long flags);

namespace ingot {
namespace {

const unsigned long* auxiliary_vector;

}  // namespace

namespace os {

// A null ends the arguments, of which the first is the program's name.
[[noreturn]] void main(char** arguments);

}  // namespace os

unsigned long os::auxiliary_value(unsigned long type) {
  const unsigned long* entry = auxiliary_vector;
  while (entry[0] != 0 && entry[0] != type) entry += 2;
  return entry[1];
}

uint64_t port::nanoseconds() {
  constexpr long kMonotonic = 1;
  long now[2] = {};
  os::call(os::Call::ClockGettime, kMonotonic, now);
  return now[0] * 1'000'000'000ULL + now[1];
}

// Threads last as long as the process, so there is no join_thread.
bool port::start_thread(Thread& thread) {
  constexpr size_t kGuardBytes = 256 << 10;
  constexpr size_t kStackBytes = 8 << 20;
  constexpr long kNoHugePages = 15;
  constexpr long kShareAll = 0x50F00;  // CLONE_VM, FS, FILES, SIGHAND, THREAD and SYSVSEM
  uint8_t* stack = os::map_pages(kStackBytes);
  if (!stack) return false;
  os::call(os::Call::Madvise, stack, kStackBytes, kNoHugePages);
  os::call(os::Call::Mprotect, stack, kGuardBytes, 0);
  return clone_thread(&thread, stack + kStackBytes, kShareAll) > 0;
}

// The kernel's stack holds argc, the arguments, the environment and the auxiliary vector; a null ends each list.
extern "C" [[noreturn]] void start_program(char** stack) {
  char** const arguments = stack + 1;
  for (int list = 0; list < 2; ++list) {
    for (++stack; *stack;) ++stack;
  }
  auxiliary_vector = reinterpret_cast<unsigned long*>(stack + 1);
  os::main(arguments);
}

}  // namespace ingot
