/* Runs the library `net` on input.bin between guard bytes and on a painted stack.
   Prints the stack that it took and its output, in hexadecimal. Ends with 1 if a guard byte changed. */
#include "net.h"
#include "start.h"

enum { kGuardBytes = 256, kPaintedWords = 8192, kGuard = 0xA5 };
static const uint32_t kPaint = 0x5AFE57AC;

__asm__(".section .rodata\n.balign 8\ninput: .incbin \"input.bin\"\ninput_end:\n.text");
extern const uint8_t input[], input_end[];

static struct {
  _Alignas(NET_ALIGNMENT) uint8_t before[kGuardBytes];
  uint8_t arena[NET_ARENA_BYTES];
  uint8_t after_arena[kGuardBytes];
  _Alignas(8) uint8_t output[OUTPUT_BYTES];
  uint8_t after_output[kGuardBytes];
} memory;
static _Alignas(NET_ALIGNMENT) uint8_t state[NET_STATE_BYTES + 1];

static void print_line(const void* data, int bytes) {
  for (const uint8_t* byte = data; bytes-- > 0; ++byte) {
    const char text[] = {"0123456789abcdef"[*byte >> 4], "0123456789abcdef"[*byte & 15], '\0'};
    print(text);
  }
  print("\n");
}

int main(void) {
  for (unsigned at = 0; at < sizeof memory; ++at) ((volatile uint8_t*)&memory)[at] = kGuard;
  void* tensors[] = {(void*)input, memory.output};
#ifdef NET_INPUT0_ARENA_OFFSET
  tensors[0] = memory.arena + NET_INPUT0_ARENA_OFFSET;
  for (int at = 0; at < input_end - input; ++at) ((volatile uint8_t*)tensors[0])[at] = input[at];
#endif
  volatile uint32_t* stack;
  __asm__ volatile("mov %0, sp" : "=r"(stack));
  for (int word = 1; word <= kPaintedWords; ++word) stack[-word] = kPaint;

  if (net_code(net_weights, memory.arena, state, tensors) != 0) return 2;

  int words = kPaintedWords;
  while (words > 0 && stack[-words] == kPaint) --words;
  const uint32_t stack_bytes = 4 * words;
  print_line(&stack_bytes, sizeof stack_bytes);
  print_line(memory.output, sizeof memory.output);
  int changed = 0;
  for (int at = 0; at < kGuardBytes; ++at) {
    changed |= memory.before[at] != kGuard || memory.after_arena[at] != kGuard || memory.after_output[at] != kGuard;
  }
  return changed;
}
