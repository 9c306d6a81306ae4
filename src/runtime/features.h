// What a processor can do beyond its architecture's base. The bit numbers are part of the network binary's format.
#pragma once

#include <stdint.h>

#include "runtime/format.h"

namespace ingot {

namespace feature {

// x86-64. The first three are the psABI's levels v2 to v4.
constexpr uint64_t kSse42 = 1ULL << 0;   // With SSE3, SSSE3, SSE4.1 and POPCNT.
constexpr uint64_t kAvx2 = 1ULL << 1;    // With AVX, FMA, F16C, BMI1, BMI2, LZCNT and MOVBE.
constexpr uint64_t kAvx512 = 1ULL << 2;  // F, CD, BW, DQ and VL.
constexpr uint64_t kAvxVnni = 1ULL << 3;
constexpr uint64_t kAvx512Vnni = 1ULL << 4;
constexpr uint64_t kAvx512Vbmi = 1ULL << 5;
constexpr uint64_t kAvx512Vbmi2 = 1ULL << 6;
constexpr uint64_t kAvx512Bf16 = 1ULL << 7;
constexpr uint64_t kAvx512Fp16 = 1ULL << 8;
constexpr uint64_t kAmxInt8 = 1ULL << 9;  // With AMX-TILE, and the kernel's leave to use it.
constexpr uint64_t kAmxBf16 = 1ULL << 10;
constexpr uint64_t kGfni = 1ULL << 11;
constexpr uint64_t kVp2Intersect = 1ULL << 12;  // With kAvxVnni, it tells Zen 5 from the Xeons that have all the rest.

// AArch64, whose base includes NEON.
constexpr uint64_t kDotProd = 1ULL << 16;
constexpr uint64_t kI8mm = 1ULL << 17;
constexpr uint64_t kFp16 = 1ULL << 18;
constexpr uint64_t kBf16 = 1ULL << 19;
constexpr uint64_t kRdm = 1ULL << 20;
constexpr uint64_t kLse = 1ULL << 21;

// Hexagon. A processor has the bits of all versions up to its own.
constexpr uint64_t kHvx = 1ULL << 32;  // With 128-byte vectors.
constexpr uint64_t kHexagonV66 = 1ULL << 33;
constexpr uint64_t kHexagonV68 = 1ULL << 34;
constexpr uint64_t kHexagonV69 = 1ULL << 35;
constexpr uint64_t kHexagonV73 = 1ULL << 36;

// Cortex-M, whose base is Armv6-M.
constexpr uint64_t kThumb2 = 1ULL << 48;
constexpr uint64_t kDsp = 1ULL << 49;
constexpr uint64_t kFpu = 1ULL << 50;
constexpr uint64_t kFpuDouble = 1ULL << 51;
constexpr uint64_t kArmV8M = 1ULL << 52;
constexpr uint64_t kMve = 1ULL << 53;
constexpr uint64_t kMveFloat = 1ULL << 54;

}  // namespace feature

struct FeatureName {
  uint64_t bit;
  const char* name;
};

inline constexpr FeatureName kFeatureNames[] = {
    {feature::kSse42, "sse4.2"},
    {feature::kAvx2, "avx2"},
    {feature::kAvx512, "avx512"},
    {feature::kAvxVnni, "avxvnni"},
    {feature::kAvx512Vnni, "avx512vnni"},
    {feature::kAvx512Vbmi, "avx512vbmi"},
    {feature::kAvx512Vbmi2, "avx512vbmi2"},
    {feature::kAvx512Bf16, "avx512bf16"},
    {feature::kAvx512Fp16, "avx512fp16"},
    {feature::kAmxInt8, "amx-int8"},
    {feature::kAmxBf16, "amx-bf16"},
    {feature::kGfni, "gfni"},
    {feature::kVp2Intersect, "avx512vp2intersect"},
    {feature::kDotProd, "dotprod"},
    {feature::kI8mm, "i8mm"},
    {feature::kFp16, "fp16"},
    {feature::kBf16, "bf16"},
    {feature::kRdm, "rdm"},
    {feature::kLse, "lse"},
    {feature::kHvx, "hvx"},
    {feature::kHexagonV66, "v66"},
    {feature::kHexagonV68, "v68"},
    {feature::kHexagonV69, "v69"},
    {feature::kHexagonV73, "v73"},
    {feature::kThumb2, "thumb2"},
    {feature::kDsp, "dsp"},
    {feature::kFpu, "fpu"},
    {feature::kFpuDouble, "fp64"},
    {feature::kArmV8M, "armv8-m"},
    {feature::kMve, "mve"},
    {feature::kMveFloat, "mve.fp"},
};

// What a device tells the loader, and the host when it picks a target.
struct Processor {
  format::Machine machine;
  uint64_t features;
};

}  // namespace ingot
