// libFuzzer's entry. INGOT_FUZZ picks the target; scripts/fuzz builds and runs it.
#include <algorithm>
#include <cstring>

#include "codegen/files.h"
#include "codegen/setting.h"
#include "tests/device/networks.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/mutators.h"
#include "tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

namespace ingot::fuzz {
namespace {

using Input = std::span<const std::byte>;

struct FuzzTarget {
  std::string_view name;
  void (*feed)(Input);
  void (*mutate)(std::string&, Random&) = nullptr;  // Takes turns with libFuzzer's own changes.
  Bytes (*seed)() = nullptr;                        // For the targets that seeds.py cannot serve.
};

Bytes sound_binary() {
  const auto binary = test::filter_network("generic");
  return {binary->bytes().begin(), binary->bytes().end()};
}

void mutate_model(std::string& file, Random& random) {
  (file.find("TFL3") == 4 ? mutate_flatbuffer : mutate_protobuf)(file, random);
}

constexpr FuzzTarget kTargets[] = {
    {"onnx", [](Input input) { import_any(input); }, mutate_protobuf},
    {"tflite", [](Input input) { import_any(input); }, mutate_flatbuffer},
    {"compiler", generate_any, mutate_model},
    {"npy", read_npy},
    {"tvm", read_tvm},
    {"binary", [](Input input) { try_binary({input.begin(), input.end()}); }, nullptr, sound_binary},
    {"agent", [](Input input) { ask_agent(input); }, nullptr, [] { return record_session().requests; }},
    {"host", [](Input input) { try_host(input); }, nullptr, [] { return record_session().replies; }},
    {"serial", decode_frames, nullptr, framed_session},
};

const FuzzTarget& chosen() {
  static const FuzzTarget* const target = std::ranges::find(kTargets, setting("INGOT_FUZZ"), &FuzzTarget::name);
  if (target == std::end(kTargets)) fail("set INGOT_FUZZ to a target of tests/fuzz/main.cpp");
  return *target;
}

}  // namespace

// A valid model may be huge. Its tensors then fail to be allocated, as under a memory cap; a huge `new` is a finding.
extern "C" const char* __asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

// A target's own seed goes into the first folder named.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  const std::span arguments(*words + 1, *count - 1);
  const auto folder = std::ranges::find_if(arguments, [](char* word) { return std::filesystem::is_directory(word); });
  if (chosen().seed && folder != arguments.end())
    replace_file(std::filesystem::path(*folder) / "seed", {chosen().seed()});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  Random random(seed);
  if (!chosen().mutate || random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::string file(data, size);
  chosen().mutate(file, random);
  return file.size() > max_size ? size : file.copy(data, file.size());
}

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  try {
    chosen().feed({data, size});
  } catch (const Error&) {           // NOLINT(bugprone-empty-catch): a refusal is fine
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): users see it as one
  }
  return 0;
}

}  // namespace ingot::fuzz
