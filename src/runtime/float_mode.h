#pragma once

#include <stdint.h>

namespace ingot {

// While one exists, the thread rounds to nearest, keeps subnormals and traps nothing, whatever its program has chosen.
// Results would otherwise depend on which worker computed them.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : saved_(read()) {
    if (differs()) write(kDefault);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs()) write(saved_);
  }

 private:
  bool differs() const { return (saved_ & kControls) != kDefault; }

#if defined(__x86_64__)
  static constexpr uint32_t kControls = 0xFFC0;  // MXCSR without its flags.
  static constexpr uint32_t kDefault = 0x1F80;
  static uint32_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint32_t kControls = UINT32_MAX;
  static constexpr uint32_t kDefault = 0;
  static uint32_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint32_t mode) { asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode})); }
#else  // Elsewhere only the agent runs networks, and it never changes the mode.
  static constexpr uint32_t kControls = 0;
  static constexpr uint32_t kDefault = 0;
  static uint32_t read() { return 0; }
  static void write(uint32_t /*mode*/) {}
#endif

  uint32_t saved_;
};

}  // namespace ingot
