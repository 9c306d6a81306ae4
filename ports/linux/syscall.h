// Linux system calls without a libc. Adding an architecture takes a branch here and one in start.cpp.
#pragma once

#include <stdint.h>

namespace ingot::os {

#if defined(__x86_64__)
enum class Call : long {
  Read = 0,
  Write = 1,
  Close = 3,
  Mmap = 9,
  Mprotect = 10,
  Munmap = 11,
  Sigaction = 13,
  Pread = 17,
  Yield = 24,
  Madvise = 28,
  Nanosleep = 35,
  Sigaltstack = 131,
  ArchPrctl = 158,
  Futex = 202,
  GetAffinity = 204,
  ClockGettime = 228,
  ExitGroup = 231,
  Openat = 257,
  Unlinkat = 263,
  Utimensat = 280,
};
#else  // The generic table, which AArch64 and Hexagon use.
enum class Call : long {
  Unlinkat = 35,
  Openat = 56,
  Close = 57,
  Read = 63,
  Write = 64,
  Pread = 67,
  Utimensat = 88,
  ExitGroup = 94,
  Futex = 98,
  Nanosleep = 101,
  ClockGettime = 113,
  GetAffinity = 123,
  Yield = 124,
  Sigaltstack = 132,
  Sigaction = 134,
  Munmap = 215,
  Mmap = 222,
  Mprotect = 226,
  Madvise = 233,
};
#endif

inline long trap(long number, const long (&words)[6]) {
#if defined(__x86_64__)
  register long r10 asm("r10") = words[3];
  register long r8 asm("r8") = words[4];
  register long r9 asm("r9") = words[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = words[0];
  register long x1 asm("x1") = words[1];
  register long x2 asm("x2") = words[2];
  register long x3 asm("x3") = words[3];
  register long x4 asm("x4") = words[4];
  register long x5 asm("x5") = words[5];
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#elif defined(__hexagon__)
  register long r6 asm("r6") = number;
  register long r0 asm("r0") = words[0];
  register long r1 asm("r1") = words[1];
  register long r2 asm("r2") = words[2];
  register long r3 asm("r3") = words[3];
  register long r4 asm("r4") = words[4];
  register long r5 asm("r5") = words[5];
  asm volatile("trap0(#1)" : "+r"(r0) : "r"(r6), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
  return r0;
#else
#error "no system calls for this architecture"
#endif
}

inline long word_of(const void* pointer) { return reinterpret_cast<long>(pointer); }
inline long word_of(long number) { return number; }

// Returns minus the error number on failure.
template <class... Arguments>
long call(Call number, Arguments... arguments) {
  return trap(static_cast<long>(number), {word_of(arguments)...});
}

constexpr long kInterrupted = -4;  // EINTR
constexpr long kCurrentFolder = -100;

}  // namespace ingot::os
