#include <gmock/gmock.h>

#include "codegen/compile.h"
#include "codegen/toolchain.h"
#include "codegen/work_folder.h"
#include "runtime/network.h"
#include "tests/scoped_setting.h"

namespace ingot {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Program program_of(const std::string& globals, const std::string& body) {
  Program program;
  program.source = fmt::format(
      "#include \"runtime/frame.h\"\n{}\nextern \"C\" void ingot_entry(ingot::Frame* frame, uint32_t worker) {{ {} }}",
      globals, body);
  return program;
}

void expect_refusal(const Program& program, const std::string& reason) {
  EXPECT_THAT([&] { assemble(program, find_target("generic")); }, ThrowsMessage<Error>(HasSubstr(reason)));
}

TEST(Assemble, WritesWhatTheLoaderReads) {
  Program program = program_of("constexpr uint8_t kTable[] = {3, 1, 4};", "frame->arena[0] = kTable[worker];");
  program.weights.assign(1001, std::byte{7});
  program.inputs = {{"x", DType::I8, {1, 512}, {1, 2}, {-1, 0}, Quantization{0.5F, -3}}};
  program.outputs = {{"y\"\n", DType::F32}};
  program.steps = {{"conv, relu", "direct", DType::I8, 123, 456}};
  program.buffers = {{0, 128, 0, 0}};
  program.extent_slots = 1;
  program.arena_bytes = 128;

  for (const char* name : {"haswell", "aarch64"}) {
    const Target target = find_target(name);
    const Blob file = assemble(program, target);
    ASSERT_EQ(Network::check(file.bytes.data(), file.bytes.size()), Refusal::None);
    const Network network(file.bytes.data());
    const format::Header& header = network.header();
    EXPECT_STREQ(network[header.target].data, name);
    EXPECT_EQ(header.features, target.features);
    EXPECT_EQ(file.text().substr(header.weights.offset, header.weights.bytes), std::string(1001, 7));
    EXPECT_EQ(network.tensor(0).zero_point, -3);
    EXPECT_EQ(network[network.tensor(0).axes][1].low, 2);
    EXPECT_STREQ(network[network.tensor(1).name].data, "y\"\n");
    EXPECT_EQ(network[header.steps][0].macs, 123);
    EXPECT_THAT(std::string(file.text()), HasSubstr("ingot_entry")) << "profilers need the symbols";
  }
}

TEST(Assemble, RefusesCodeThatCannotRunInPlace) {
  expect_refusal(program_of("int calls;", "++calls;"), "no writable globals");
  expect_refusal(program_of("const uint8_t a[] = {1}, b[] = {2};\nextern const uint8_t* const table[] = {a, b};",
                            "frame->weights = table[worker];"),
                 "no address as data");
  expect_refusal(program_of("void elsewhere();", "elsewhere();"), "elsewhere");
}

TEST(Toolchain, SaysWhatToInstall) {
  const ScopedSetting no_setting("INGOT_CLANG", "");
  const ScopedSetting no_path("PATH", "/nowhere");
  expect_refusal(program_of("", ""), "there is none on PATH. Install clang and lld");
}

TEST(Toolchain, RefusesAnOldClang) {
  const WorkFolder folder;
  replace_file(folder / "clang++", "#!/bin/sh\necho 'Debian clang version 14.0.6'\n");
  std::filesystem::permissions(folder / "clang++", std::filesystem::perms::owner_all);
  const ScopedSetting old("INGOT_CLANG", folder / "clang++");
  expect_refusal(program_of("", ""), "is version 14");
}

TEST(Target, ClangKnowsEveryName) {
  for (const std::string& name : target_names()) {
    EXPECT_FALSE(compile_object(find_target(name), "").bytes.empty()) << name;
  }
}

TEST(Target, BestIsOneThatTheProcessorCanRun) {
  using namespace feature;
  const auto isa_for = [](uint64_t features) { return best_target({format::Machine::X86_64, features}).isa->name; };
  EXPECT_EQ(isa_for(0), "portable");
  EXPECT_EQ(isa_for(kSse42 | kAvx2 | kGfni), "avx2");
  EXPECT_EQ(isa_for(kSse42 | kAvx2 | kAvx512 | kAvx512Vnni | kAvx512Bf16), "avx512vnni");
  EXPECT_EQ(isa_for(find_target("emeraldrapids").features), "amx");
  EXPECT_EQ(isa_for(find_target("emeraldrapids").features & ~kAmxInt8), "avx512bf16");
  EXPECT_THAT([] { find_target("pentium"); }, ThrowsMessage<Error>(HasSubstr("haswell")));
}

}  // namespace
}  // namespace ingot
