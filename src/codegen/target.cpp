#include "codegen/target.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "codegen/files.h"
#include "codegen/setting.h"
#include "graph/error.h"
#include "ports/linux/system.h"

namespace ingot {
namespace {

using namespace feature;
using enum DType;
using enum format::Machine;

constexpr Isa kPortableIsa{.name = "portable",
                           .header = "portable.h",
                           .vector_bytes = 16,
                           .vector_floats = true,
                           .floats = {"FloatDot", F32, F32, 4, 1, 16, 4},
                           .words = {"WordDot", I16, I16, 4, 2, 16, 8}};
constexpr Isa kAvx2Isa{.name = "avx2",
                       .header = "x86.h",
                       .vector_bytes = 32,
                       .vector_floats = true,
                       .floats = {"FloatDot", F32, F32, 8, 1, 16, 16},
                       .words = {"WordDot", I16, I16, 8, 2, 16, 28},
                       .folds = true,
                       .skips_zeros = true,
                       .requantizes = true,
                       .arithmetic = {.has_fma = true}};
constexpr Isa kAvx512Isa{.name = "avx512",
                         .header = "x86.h",
                         .vector_bytes = 64,
                         .vector_floats = true,
                         .floats = {"FloatDot", F32, F32, 16, 1, 32, 32},
                         .words = {"WordDot", I16, I16, 16, 2, 32, 48},
                         .folds = true,
                         .skips_zeros = true,
                         .requantizes = true,
                         .arithmetic = {.has_fma = true}};

constexpr Isa extended(Isa isa, std::string_view name, DotForm Isa::* place, const DotForm& form) {
  isa.name = name;
  isa.*place = form;
  return isa;
}

constexpr Isa with_vnni(Isa isa, std::string_view name) {
  const DotForm& floats = isa.floats;
  isa.words.macs_per_cycle = 2 * floats.macs_per_cycle;
  return extended(isa, name, &Isa::bytes,
                  {"ByteDot", U8, I8, floats.lanes, 4, floats.accumulators, 4 * floats.macs_per_cycle});
}

constexpr Isa kAvxVnniIsa = with_vnni(kAvx2Isa, "avxvnni");
constexpr Isa kAvx512VnniIsa = with_vnni(kAvx512Isa, "avx512vnni");
constexpr Isa kAvx512Bf16Isa =
    extended(kAvx512VnniIsa, "avx512bf16", &Isa::bfloats, {"BfloatDot", BF16, U16, 16, 2, 32, 64});
constexpr Isa kZen5Isa = extended(kAvx512Bf16Isa, "zen5", &Isa::paired, {"PairedDot", F32, F32, 16, 3, 32, 42});
constexpr DotForm kAmxDot{.tile = "AmxDot",
                          .a = U8,
                          .b = I8,
                          .lanes = 16,
                          .depth = 64,
                          .accumulators = 8,
                          .macs_per_cycle = 1024,
                          .rows_at_once = 16,
                          .tile_group = 4};
constexpr DotForm kBfloatAmxDot{.tile = "BfloatAmxDot",
                                .a = BF16,
                                .b = U16,
                                .lanes = 16,
                                .depth = 32,
                                .accumulators = 8,
                                .macs_per_cycle = 512,
                                .rows_at_once = 16,
                                .tile_group = 2};
constexpr Isa kAmxIsa =
    extended(extended(kAvx512VnniIsa, "amx", &Isa::matrices, kAmxDot), "amx", &Isa::bfloats, kBfloatAmxDot);

constexpr DotForm by_lane(DotForm form, int steps_at_once, int rows_at_once = 1) {
  form.steps_at_once = steps_at_once;
  form.rows_at_once = rows_at_once;
  return form;
}

// A core that runs in order needs two more registers, to load ahead.
constexpr Isa kNeonIsa{.name = "neon",
                       .header = "aarch64.h",
                       .vector_bytes = 16,
                       .vector_floats = true,
                       .floats = by_lane({"FloatDot", F32, F32, 4, 1, 30, 4}, 4),
                       .bytes = by_lane({"ByteDot", I8, I8, 8, 1, 15, 4}, 8),
                       .words = by_lane({"WordDot", I16, I16, 8, 1, 15, 4}, 8),
                       .requantizes = true,
                       .arithmetic = {.has_fma = true, .has_multiply_high = true}};
constexpr Isa kDotProdIsa{.name = "dotprod",
                          .header = "aarch64.h",
                          .vector_bytes = 16,
                          .vector_floats = true,
                          .floats = by_lane({"FloatDot", F32, F32, 4, 1, 32, 8}, 4),
                          .bytes = by_lane({"ByteDot", I8, I8, 4, 4, 32, 32}, 4),
                          .words = by_lane({"WordDot", I16, I16, 8, 1, 16, 8}, 8),
                          .requantizes = true,
                          .arithmetic = {.has_fma = true, .has_multiply_high = true}};
constexpr Isa kI8mmIsa =
    extended(kDotProdIsa, "i8mm", &Isa::matrices, by_lane({"MatrixDot", I8, I8, 4, 8, 32, 64}, 2, 2));

using enum SpecialForm::Use;

constexpr SpecialForm kScalarDepthwise[] = {{Depthwise, {"LaneDot<int8_t, int8_t>", I8, I8, 1, 1, 11, 0.4}},
                                            {Depthwise, {"LaneDot<int8_t, int16_t>", I8, I16, 1, 1, 11, 0.4}},
                                            {Depthwise, {"LaneDot<int16_t, int8_t>", I16, I8, 1, 1, 11, 0.4}}};
constexpr SpecialForm kThumbForms[] = {kScalarDepthwise[0],
                                       kScalarDepthwise[1],
                                       kScalarDepthwise[2],
                                       {Rows, {"LaneDot<int8_t, int8_t>", I8, I8, 1, 1, 9, 0.3, 2, 2}},
                                       {Rows, {"LaneDot<int16_t, int8_t>", I16, I8, 1, 1, 9, 0.3, 2, 2}}};
constexpr SpecialForm kDspForms[] = {
    kScalarDepthwise[0],
    kScalarDepthwise[1],
    kScalarDepthwise[2],
    {OneRow, {"WideningDot<1>", I16, I8, 1, 4, 12, 0.7, 1, 2, true, "WideningDot<1, true>"}},
    {Rows, {"WideningDot<3>", I16, I8, 1, 4, 12, 0.85, 3, 2, true, "WideningDot<3, true>"}}};
constexpr SpecialForm kHeliumForms[] = {{Depthwise, {"LaneDot<int8_t, int8_t, 4>", I8, I8, 4, 1, 8, 1}},
                                        {Depthwise, {"LaneDot<int8_t, int16_t, 4>", I8, I16, 4, 1, 8, 1}},
                                        {Depthwise, {"LaneDot<int16_t, int8_t, 4>", I16, I8, 4, 1, 8, 1}},
                                        {Rows, {"AcrossDot<int8_t, int8_t>", I8, I8, 4, 16, 8, 8, 3, 1}},
                                        {Rows, {"AcrossDot<int16_t, int8_t>", I16, I8, 4, 8, 8, 4, 3, 1}}};

constexpr Isa kThumbIsa{.name = "thumb",
                        .header = "thumb_plain.h",
                        .floats = {"FloatDot", F32, F32, 1, 1, 8, 0.01},
                        .words = {"LaneDot<int16_t, int16_t>", I16, I16, 1, 1, 9, 0.3},
                        .special = kThumbForms};
constexpr Isa kDspIsa{.name = "dsp",
                      .header = "thumb_dsp.h",
                      .floats = {"FloatDot", F32, F32, 1, 1, 21, 0.3},
                      .words = kThumbIsa.words,
                      .special = kDspForms};
constexpr Isa kHeliumIsa{.name = "helium",
                         .header = "helium.h",
                         .vector_bytes = 16,
                         .vector_floats = true,
                         .floats = {"FloatDot", F32, F32, 4, 1, 8, 2},
                         .words = {"LaneDot<int16_t, int16_t, 4>", I16, I16, 4, 1, 8, 1},
                         .special = kHeliumForms,
                         .vectors_at_once = 1,
                         .arithmetic = {.has_fma = true, .has_multiply_high = true}};

constexpr Isa kHvxIsa{.name = "hvx",
                      .header = "hexagon.h",
                      .vector_bytes = 128,
                      .floats = {"FloatDot", F32, F32, 1, 1, 24, 2},
                      .bytes = {.tile = "ByteDot",
                                .a = U8,
                                .b = U8,
                                .lanes = 32,
                                .depth = 4,
                                .accumulators = 32,
                                .macs_per_cycle = 256,
                                .offsets = true},
                      .words = {"WordDot", I16, I16, 1, 2, 20, 2},
                      .whole_vectors = true,
                      .requantizes = true,
                      .arithmetic = {.has_multiply_high = true}};

// Flags for all processors of an architecture; {} is the processor's name.
// clang gets the base architecture and named features, never -march=NAME, so code needs exactly what its binary says.
struct Architecture {
  format::Machine machine;
  std::string_view flags;
  bool threaded = true;
};

constexpr Architecture kX86{X86_64, "--target=x86_64-linux-gnu -march=x86-64 -mtune={}"};
constexpr Architecture kAArch64{AArch64, "--target=aarch64-linux-gnu -mno-outline-atomics -mtune={}"};
// clang's HVX combiner gives wrong results for shifts of products that wrap.
// With a later HVX, it would put floats in a format that does not round as IEEE 754 does.
constexpr Architecture kHexagon{
    Hexagon,
    "--target=hexagon-unknown-none-elf -mcpu={} -mhvx=v66 -mhvx-length=128b -mllvm -hexagon-vector-combine=false "
    "-fno-slp-vectorize -fno-vectorize -ffunction-sections -fdata-sections"};
// A microcontroller's name says what it has.
constexpr Architecture kCortexM{
    Arm, "--target=arm-none-eabi -mcpu={} -mfloat-abi=softfp -ffunction-sections -fdata-sections -fomit-frame-pointer",
    false};

struct FeatureFlags {
  uint64_t bit;
  std::string_view flags;
};

constexpr FeatureFlags kFeatureFlags[] = {
    {kSse42, "-msse4.2 -mpopcnt"},
    {kAvx2, "-mavx2 -mfma -mf16c -mbmi -mbmi2 -mlzcnt -mmovbe"},
    {kAvx512, "-mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512"},
    {kAvxVnni, "-mavxvnni"},
    {kAvx512Vnni, "-mavx512vnni"},
    {kAvx512Vbmi, "-mavx512vbmi"},
    {kAvx512Vbmi2, "-mavx512vbmi2"},
    {kAvx512Bf16, "-mavx512bf16"},
    {kAvx512Fp16, "-mavx512fp16"},
    {kAmxInt8, "-mamx-tile -mamx-int8"},
    {kAmxBf16, "-mamx-bf16"},
    {kGfni, "-mgfni"},
    {kVp2Intersect, "-mavx512vp2intersect"},
    {kDotProd, "-march=armv8-a+dotprod"},
    {kI8mm, "-march=armv8-a+dotprod+i8mm"},
};

struct Cpu {
  std::string_view names;  // clang's; a space parts those that differ only in tuning.
  const Architecture& architecture;
  const Isa& isa;
  uint64_t features;
  int cache_kib;
};

constexpr uint64_t kHaswell = kSse42 | kAvx2;
constexpr uint64_t kSkylakeServer = kHaswell | kAvx512;
constexpr uint64_t kCascadeLake = kSkylakeServer | kAvx512Vnni;
constexpr uint64_t kIceLake = kCascadeLake | kAvx512Vbmi | kAvx512Vbmi2 | kGfni;
constexpr uint64_t kZen5 = kIceLake | kAvx512Bf16 | kAvxVnni | kVp2Intersect;
constexpr uint64_t kSapphireRapids = kIceLake | kAvx512Bf16 | kAvxVnni | kAvx512Fp16 | kAmxInt8 | kAmxBf16;
constexpr uint64_t kV66 = kHvx | kHexagonV66;
constexpr uint64_t kV68 = kV66 | kHexagonV68;
constexpr uint64_t kV69 = kV68 | kHexagonV69;
constexpr uint64_t kCortexM4 = kThumb2 | kDsp | kFpu;
constexpr uint64_t kCortexM55 = kCortexM4 | kFpuDouble | kArmV8M | kMve | kMveFloat;

// Within an architecture, the last row that a processor can run is the best for it, and the first is "generic".
constexpr Cpu kCpus[] = {
    {"x86-64", kX86, kPortableIsa, 0, 256},
    {"silvermont goldmont goldmont-plus tremont", kX86, kPortableIsa, kSse42, 512},
    {"x86-64-v2 nehalem westmere sandybridge ivybridge", kX86, kPortableIsa, kSse42, 256},
    {"znver1 znver2 znver3", kX86, kAvx2Isa, kHaswell, 512},
    {"x86-64-v3 haswell broadwell skylake", kX86, kAvx2Isa, kHaswell, 256},
    {"gracemont sierraforest", kX86, kAvxVnniIsa, kHaswell | kAvxVnni | kGfni, 512},
    {"alderlake raptorlake meteorlake arrowlake lunarlake", kX86, kAvxVnniIsa, kHaswell | kAvxVnni | kGfni, 1280},
    {"skylake-avx512 x86-64-v4", kX86, kAvx512Isa, kSkylakeServer, 1024},
    {"cascadelake cooperlake", kX86, kAvx512VnniIsa, kCascadeLake, 1024},
    {"icelake-client rocketlake", kX86, kAvx512VnniIsa, kIceLake, 512},
    {"icelake-server tigerlake", kX86, kAvx512VnniIsa, kIceLake, 1280},
    {"znver4", kX86, kAvx512Bf16Isa, kIceLake | kAvx512Bf16, 1024},
    {"znver5", kX86, kZen5Isa, kZen5, 1024},
    {"sapphirerapids emeraldrapids graniterapids", kX86, kAmxIsa, kSapphireRapids, 2048},

    {"aarch64", kAArch64, kNeonIsa, 0, 256},
    {"cortex-a57 cortex-a72 cortex-a73", kAArch64, kNeonIsa, 0, 256},
    {"cortex-a53 cortex-a35", kAArch64, kNeonIsa, 0, 256},
    {"cortex-a55", kAArch64, kDotProdIsa, kDotProd, 128},
    {"neoverse-n1 cortex-x1 apple-m1", kAArch64, kDotProdIsa, kDotProd, 1024},
    {"cortex-a76 cortex-a75 cortex-a77 cortex-a78 cortex-a78ae", kAArch64, kDotProdIsa, kDotProd, 256},
    {"cortex-a510 cortex-a520", kAArch64, kI8mmIsa, kDotProd | kI8mm, 128},
    {"neoverse-v1 neoverse-v2 neoverse-n2 cortex-x2 cortex-x3 cortex-x4 apple-m2 apple-m3 apple-m4", kAArch64, kI8mmIsa,
     kDotProd | kI8mm, 1024},
    {"cortex-a710 cortex-a715 cortex-a720", kAArch64, kI8mmIsa, kDotProd | kI8mm, 256},

    // A quarter of the least VTCM that such a chip has, for each of four workers.
    {"hexagonv66", kHexagon, kHvxIsa, kV66, 64},
    {"hexagonv68", kHexagon, kHvxIsa, kV68, 256},
    {"hexagonv69", kHexagon, kHvxIsa, kV69, 512},
    {"hexagonv73", kHexagon, kHvxIsa, kV69 | kHexagonV73, 512},

    {"cortex-m0 cortex-m0plus", kCortexM, kThumbIsa, 0, 16},
    {"cortex-m3", kCortexM, kThumbIsa, kThumb2, 16},
    {"cortex-m4+nofp", kCortexM, kDspIsa, kThumb2 | kDsp, 16},
    {"cortex-m4", kCortexM, kDspIsa, kCortexM4, 16},
    {"cortex-m7", kCortexM, kDspIsa, kCortexM4 | kFpuDouble, 16},
    {"cortex-m33", kCortexM, kDspIsa, kCortexM4 | kArmV8M, 16},
    {"cortex-m55 cortex-m85", kCortexM, kHeliumIsa, kCortexM55, 16},
};

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream words{std::string(text)};
  return {std::istream_iterator<std::string>(words), {}};
}

Target target_of(const Cpu& cpu, const std::string& name) {
  // An architecture and the psABI's levels are no models to tune for.
  const bool is_model = !name.starts_with("x86-64") && name != "aarch64";
  std::string flags = fmt::format(fmt::runtime(cpu.architecture.flags), is_model ? name : "generic");
  for (const FeatureFlags& feature : kFeatureFlags) {
    if (cpu.features & feature.bit) flags += fmt::format(" {}", feature.flags);
  }
  // Emulators let misaligned accesses pass that real cores fault on or round down.
  if (!setting("INGOT_CHECKED").empty()) flags += " -fsanitize=alignment -fsanitize-trap=alignment";
  return {name, &cpu.isa, words_of(flags), cpu.features, int64_t{cpu.cache_kib} << 10, cpu.architecture.threaded};
}

std::string target_list() {
  std::string list = "native, generic";
  for (const std::string& name : target_names()) list += ", " + name;
  return list;
}

Target native_target() {
  Target target = best_target(os::this_processor());
  if (const int64_t cache_bytes = ::sysconf(_SC_LEVEL2_CACHE_SIZE); cache_bytes > 0) {
    // An L2 cache that is larger than this is shared by a cluster of cores.
    target.cache_bytes = std::min<int64_t>(cache_bytes, 2 << 20);
  }
  return target;
}

}  // namespace

Target best_target(const Processor& processor) {
  const auto best = std::find_if(std::rbegin(kCpus), std::rend(kCpus), [&](const Cpu& cpu) {
    return cpu.architecture.machine == processor.machine && (cpu.features & ~processor.features) == 0;
  });
  if (best == std::rend(kCpus)) fail("Ingot has no target for this processor; its targets are {}", target_list());
  return target_of(*best, words_of(best->names).front());
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const Cpu& cpu : kCpus) std::ranges::move(words_of(cpu.names), std::back_inserter(names));
  return names;
}

Target find_target(std::string_view name) {
  if (name == "native") return native_target();
  if (name == "generic") return best_target({os::this_processor().machine, 0});
  for (const Cpu& cpu : kCpus) {
    if (std::ranges::count(words_of(cpu.names), name) > 0) return target_of(cpu, std::string(name));
  }
  fail("there is no target '{}'; the targets are {}", name, target_list());
}

}  // namespace ingot
