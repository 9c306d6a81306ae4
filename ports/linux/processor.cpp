#include "ports/linux/syscall.h"
#include "ports/linux/system.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ingot::os {
namespace {

template <class... Positions>
bool has_bits(uint64_t word, Positions... positions) {
  return ((word >> positions & 1) && ...);
}

[[maybe_unused]] uint64_t when(bool present, uint64_t feature) { return present ? feature : 0; }

#if defined(__x86_64__)

struct Cpuid {
  unsigned a = 0, b = 0, c = 0, d = 0;
  Cpuid(unsigned leaf, unsigned subleaf) { __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d); }
};

// The registers that the kernel saves: XCR0.
uint32_t saved_state() {
  uint32_t low = 0;
  asm("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

bool may_use_tiles() {
  constexpr long kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr long kTileData = 18;
  return call(Call::ArchPrctl, kRequestPermission, kTileData) == 0;
}

#endif

}  // namespace

#if defined(__x86_64__)

Processor this_processor() {
  const Cpuid basic(1, 0);
  const Cpuid extended(7, 0);
  const Cpuid more(7, 1);
  const uint32_t state = has_bits(basic.c, 27) ? saved_state() : 0;
  const bool sse42 = has_bits(basic.c, 0, 9, 19, 20, 23);
  const bool avx2 = sse42 && has_bits(state, 1, 2) && has_bits(basic.c, 12, 22, 28, 29) &&
                    has_bits(extended.b, 3, 5, 8) && has_bits(Cpuid(0x80000001, 0).c, 5);
  const bool avx512 = avx2 && has_bits(state, 5, 6, 7) && has_bits(extended.b, 16, 17, 28, 30, 31);
  const bool amx = has_bits(state, 17, 18) && has_bits(extended.d, 24) && may_use_tiles();
  return {format::Machine::X86_64,
          when(sse42, feature::kSse42) | when(avx2, feature::kAvx2) | when(avx512, feature::kAvx512) |
              when(avx2 && has_bits(more.a, 4), feature::kAvxVnni) |
              when(avx512 && has_bits(extended.c, 11), feature::kAvx512Vnni) |
              when(avx512 && has_bits(extended.c, 1), feature::kAvx512Vbmi) |
              when(avx512 && has_bits(extended.c, 6), feature::kAvx512Vbmi2) |
              when(avx512 && has_bits(more.a, 5), feature::kAvx512Bf16) |
              when(avx512 && has_bits(extended.d, 8), feature::kVp2Intersect) |
              when(avx512 && has_bits(extended.d, 23), feature::kAvx512Fp16) |
              when(amx && has_bits(extended.d, 25), feature::kAmxInt8) |
              when(amx && has_bits(extended.d, 22), feature::kAmxBf16) | when(has_bits(extended.c, 8), feature::kGfni)};
}

#elif defined(__aarch64__)

Processor this_processor() {
  const uint64_t first = auxiliary_value(16);   // AT_HWCAP
  const uint64_t second = auxiliary_value(26);  // AT_HWCAP2
  return {format::Machine::AArch64,
          when(has_bits(first, 20), feature::kDotProd) | when(has_bits(second, 13), feature::kI8mm) |
              when(has_bits(first, 9, 10), feature::kFp16) | when(has_bits(second, 14), feature::kBf16) |
              when(has_bits(first, 12), feature::kRdm) | when(has_bits(first, 8), feature::kLse)};
}

#elif defined(__hexagon__)

// Linux on Hexagon means QEMU, whose HVX has nothing that came after v66.
Processor this_processor() { return {format::Machine::Hexagon, feature::kHvx | feature::kHexagonV66}; }

#endif

}  // namespace ingot::os
