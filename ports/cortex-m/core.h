// The registers that Arm's architecture gives every Cortex-M.
#pragma once

#include <stdint.h>

namespace ingot::core {

inline volatile uint32_t& at(uintptr_t address) { return *reinterpret_cast<volatile uint32_t*>(address); }

constexpr uintptr_t kTickControl = 0xE000E010;
constexpr uintptr_t kTickReload = 0xE000E014;
constexpr uintptr_t kTickValue = 0xE000E018;
constexpr uintptr_t kEnableInterrupts = 0xE000E100;  // Each of these three is an array of bits.
constexpr uintptr_t kDisableInterrupts = 0xE000E180;
constexpr uintptr_t kClearPendingInterrupts = 0xE000E280;
constexpr uintptr_t kResetControl = 0xE000ED0C;
constexpr uintptr_t kFaultStatus = 0xE000ED28;
constexpr uintptr_t kCoprocessorAccess = 0xE000ED88;
constexpr uintptr_t kInvalidateInstructionCache = 0xE000EF50;
constexpr uintptr_t kCleanDataCacheLine = 0xE000EF68;

inline void synchronize() { asm volatile("dsb\n isb" ::: "memory"); }

// Sleeps until that interrupt line, or the clock, asks for attention. No handler runs for the line.
// In a fault handler, which nothing could wake, it returns at once.
inline void await_interrupt(uint32_t line) {
  uint32_t active_exception = 0;
  asm volatile("mrs %0, ipsr" : "=r"(active_exception));
  if (active_exception != 0) return;
  const auto set = [line](uintptr_t bits) { at(bits + line / 32 * 4) = 1U << line % 32; };
  asm volatile("cpsid i" ::: "memory");
  set(kEnableInterrupts);
  asm volatile("wfi");
  set(kDisableInterrupts);
  set(kClearPendingInterrupts);
  asm volatile("cpsie i" ::: "memory");
}

}  // namespace ingot::core
