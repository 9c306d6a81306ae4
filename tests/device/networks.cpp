#include "tests/device/networks.h"

#include <bit>
#include <cstring>
#include <map>

#include "codegen/compile.h"

namespace ingot::test {
namespace {

ProgramTensor vector_named(const char* name, int64_t size) { return {name, DType::I32, {size}, {size}, {-1}}; }

ProgramStep step_named(const char* layers) { return {layers, "by hand", DType::I32, 0, 0}; }

std::shared_ptr<const Binary> build(const std::string& target, Program program, std::string_view body) {
  static std::map<std::string, std::shared_ptr<const Binary>> built;
  program.source = fmt::format(R"(
#include "runtime/frame.h"
#define END_STEP(n) \
  if ((frame->workers > 1 || frame->trace || frame->cancel) && !frame->sync(frame, worker, n)) return; \
  if (worker == 0) frame->step = n + 1;
extern "C" [[gnu::visibility("default")]] void ingot_entry(ingot::Frame* frame, uint32_t worker) {{
  const auto tensor = [&](int index) {{ return static_cast<int32_t*>(frame->tensors[index]); }};
  {}
}})",
                               body);
  program.threaded = find_target(target).threaded;
  auto& binary = built[target + program.source];
  if (!binary) binary = Binary::from_bytes(assemble(program, find_target(target)).bytes);
  return binary;
}

}  // namespace

std::shared_ptr<const Binary> reverse_network(const std::string& target, int factor, int size) {
  const int32_t one = 1;
  const auto weights = std::as_bytes(std::span(&one, 1));
  return build(target,
               {.weights = {weights.begin(), weights.end()},
                .inputs = {vector_named("x", size)},
                .outputs = {vector_named("y", size)},
                .steps = {step_named("scale"), step_named("reverse"), step_named("add")},
                .arena_bytes = size * 4L,
                .scratch_bytes = 128,
                .fast_bytes = 128},
               fmt::format(R"(
  const uint32_t size = {};
  auto* arena = reinterpret_cast<int32_t*>(frame->arena);
  volatile int32_t& factor = *reinterpret_cast<int32_t*>(frame->scratch + 128 * worker);
  volatile int32_t& addend = *reinterpret_cast<int32_t*>(frame->fast + 128 * worker);
  factor = {};
  addend = *reinterpret_cast<const int32_t*>(frame->weights);
  _Pragma("nounroll") for (uint32_t i = worker; i < size; i += frame->workers) arena[i] = tensor(0)[i] * factor;
  END_STEP(0)
  _Pragma("nounroll") for (uint32_t i = worker; i < size; i += frame->workers) tensor(1)[i] = arena[size - 1 - i];
  END_STEP(1)
  _Pragma("nounroll") for (uint32_t i = worker; i < size; i += frame->workers) tensor(1)[i] += addend;
  if (frame->trace) frame->sync(frame, worker, 2);)",
                           size, factor));
}

std::shared_ptr<const Binary> filter_network(const std::string& target) {
  return build(target,
               {.inputs = {{"values", DType::I32, {8}, {1}, {0}}, {"flags", DType::I32, {8}, {1}, {0}}},
                .outputs = {{"kept", DType::I32, {8}, {0}, {1}}},
                .steps = {step_named("filter")},
                .extent_slots = 2},
               R"(
  if (worker != 0) return;
  int32_t kept = 0;
  for (int32_t i = 0; i < frame->extents[0]; ++i) {
    if (tensor(1)[i] != 0) tensor(2)[kept++] = tensor(0)[i];
  }
  frame->extents[1] = kept;)");
}

std::shared_ptr<const Binary> summing_network(const std::string& target) {
  return build(target,
               {.inputs = {vector_named("x", 1)},
                .outputs = {vector_named("total", 1)},
                .steps = {step_named("sum")},
                .state_bytes = 4},
               "if (worker == 0) *tensor(1) = *reinterpret_cast<int32_t*>(frame->state) += *tensor(0);");
}

std::array<std::shared_ptr<const Binary>, 2> build_colliding_networks(const std::string& target) {
  constexpr size_t kLaneCount = format::kChecksumBlock / sizeof(uint32_t);
  std::vector<std::byte> weights(3 * format::kChecksumBlock);
  weights[0] = std::byte{1};
  const auto first =
      build(target,
            {.weights = weights,
             .inputs = {vector_named("x", 1)},
             .outputs = {vector_named("y", 1)},
             .steps = {step_named("add")}},
            "if (worker == 0) *tensor(1) = *tensor(0) + *reinterpret_cast<const int32_t*>(frame->weights);");
  std::vector<uint32_t> words(first->bytes().size() / sizeof(uint32_t));
  std::memcpy(words.data(), first->bytes().data(), first->bytes().size());

  // The first weight is in lane 0 of the checksum. The next two words of that lane cancel its increment.
  const size_t weight_index = first->network().header().weights.offset / sizeof(uint32_t);
  uint32_t sum = 0;
  uint32_t history = 0;
  for (size_t index = 0; index <= weight_index; index += kLaneCount) {
    if (index * sizeof(uint32_t) == format::kHeaderOffset) continue;
    sum += words[index];
    history = std::rotl(history, 5) + sum;
  }
  const uint32_t history_change = std::rotl(history + 1, 5) - std::rotl(history, 5);
  words[weight_index] += 1;
  words[weight_index + kLaneCount] = -history_change - 1;
  words[weight_index + 2 * kLaneCount] = history_change;
  return {first, Binary::from_bytes(std::as_bytes(std::span(words)))};
}

std::shared_ptr<const Binary> obedient_network(const std::string& target) {
  return build(target,
               {.inputs = {vector_named("order", 1)},
                .outputs = {vector_named("echo", 1)},
                .steps = {step_named("first"), step_named("culprit"), step_named("last")}},
               R"(
  const volatile int32_t& order = *tensor(0);
  while (order == 2) {
    if (!frame->sync(frame, worker, 1)) return;
  }
  END_STEP(0)
  if (worker == 0 && order == 1) {
    frame->fault = ingot::Fault::IndexOutOfRange;
    frame->fault_step = 1;
  }
  while (order == 3) {
  }
  if (worker == 0 && order == 4) *reinterpret_cast<volatile int32_t*>(-16) = 0;
  END_STEP(1)
  if (worker == 0) *tensor(1) = order;)");
}

Tensor tensor_of(const Numbers& numbers) { return Tensor::of(DType::I32, {std::ssize(numbers)}, numbers); }

Numbers numbers_of(const Tensor& tensor) { return tensor.to_vector<int32_t>(); }

Numbers run_on(const Executable& network, const Numbers& input, const RunOptions& options) {
  return numbers_of(network.run(std::vector{tensor_of(input)}, options).at(0));
}

}  // namespace ingot::test
