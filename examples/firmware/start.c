/* Start-up for QEMU's MPS boards. Text and the exit status reach the host through semihosting. */
#include "start.h"

#include <stdint.h>

int main(void);

static void semihost(uint32_t operation, const void* argument) {
  __asm__ volatile("mov r0, %0\n mov r1, %1\n bkpt 0xab" : : "r"(operation), "r"(argument) : "r0", "r1", "memory");
}

static void finish(uint32_t status) {
  enum { kExit = 0x20, kApplicationEnded = 0x20026 };
  const uint32_t reason[] = {kApplicationEnded, status};
  semihost(kExit, reason);
}

void print(const char* text) {
  enum { kWriteText = 4 };
  semihost(kWriteText, text);
}

void reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 = 0xF << 20; /* Networks use the FPU and Helium where their target has them. */
  __asm__ volatile("dsb\n isb");
#endif
  finish(main());
}

static void fault(void) { finish(99); }

extern char stack_top[];
__attribute__((section(".vectors"), used)) static const void* const kVectors[] = {stack_top, reset, fault, fault};
