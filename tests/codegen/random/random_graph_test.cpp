// Compares compiled code with the evaluator: on every instruction set that this machine runs, and on the emulated ones.
// INGOT_RANDOM_SEEDS="FIRST COUNT" runs other seeds, or more, on each. scripts/random-graphs runs thousands.
#include "random_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>
#include <sstream>

#include "codegen/compile.h"
#include "device/executable.h"
#include "graph/evaluate.h"
#include "guarded_run.h"
#include "passes/passes.h"
#include "ports/linux/system.h"

namespace ingot::testing {
namespace {

// Emulated targets take longer to compile for and to run.
constexpr int kNativeStepCount = 14;
constexpr int kEmulatedStepCount = 6;

struct Case {
  std::string target;
  std::string device;  // Empty for this machine.
  uint32_t seed;
};

void PrintTo(const Case& value, std::ostream* out) { *out << value.target << " with seed " << value.seed; }

std::vector<Case> list_cases() {
  uint32_t first_seed = 0;
  uint32_t seed_count = 8;
  if (const char* seeds = std::getenv("INGOT_RANDOM_SEEDS")) std::istringstream(seeds) >> first_seed >> seed_count;

  std::map<std::string, std::string> devices = {
      {"cortex-a53", "qemu:aarch64:cortex-a53"}, {"cortex-a76", "qemu:aarch64:cortex-a76"},
      {"cortex-a710", "qemu:aarch64"},           {"hexagonv66", "qemu:hexagon"},
      {"cortex-m0", "qemu:cortex-m4"},           {"cortex-m4", "qemu:cortex-m4"},
      {"cortex-m55", "qemu:cortex-m55"}};
  const Processor processor = os::this_processor();
  const std::string architecture = find_target("generic").flags.front();
  std::set<std::string_view> instruction_sets;
  for (const std::string& name : target_names()) {
    const Target target = find_target(name);
    const bool runs_here = target.flags.front() == architecture && (target.features & ~processor.features) == 0;
    if (runs_here && instruction_sets.insert(target.isa->name).second) devices[name] = "";
  }
  std::vector<Case> cases;
  for (uint32_t seed = first_seed; seed < first_seed + seed_count; ++seed) {
    for (const auto& [target, device] : devices) cases.push_back({target, device, seed});
  }
  return cases;
}

const Device& get_device(const std::string& name) {
  static std::map<std::string, Device> devices;
  const int thread_count = name.starts_with("qemu:cortex-m") ? 0 : 2;
  return devices.try_emplace(name, name, DeviceOptions{.threads = thread_count}).first->second;
}

struct MaxError {
  double magnitude = 0;  // Infinite where NaN or infinity lie at different indices.
  std::string description;
};

MaxError compute_max_error(const Tensor& actual, const Tensor& expected) {
  const auto a = actual.to_vector<double>();
  const auto b = expected.to_vector<double>();
  MaxError maximum;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double error = std::isnan(a[i] - b[i]) ? HUGE_VAL : std::abs(a[i] - b[i]);
    if (error > maximum.magnitude) maximum = {error, fmt::format("element {}: expected {}, actual {}", i, b[i], a[i])};
  }
  return maximum;
}

void expect_close(const Tensor& actual, const Tensor& float32_result, const Tensor& float64_result, Grade grade) {
  ASSERT_EQ(actual.sizes(), float32_result.sizes());
  const auto [error, description] =
      compute_max_error(actual, grade == Grade::Float32 ? float32_result : float64_result);
  SCOPED_TRACE(description);
  if (grade != Grade::Rounded) {
    EXPECT_EQ(error, 0);
    EXPECT_TRUE(is_float(actual.dtype()) || std::ranges::equal(actual.bytes(), float32_result.bytes()));
  } else if (is_float(actual.dtype())) {
    // Values that cancel to nearly nothing are held to the magnitude of the inputs instead.
    double magnitude = 1;
    for (const double x : float64_result.to_vector<double>())
      magnitude = std::max(magnitude, std::isfinite(x) ? std::abs(x) : 0);
    const double float32_error = compute_max_error(float32_result, float64_result).magnitude;
    ASSERT_LT(float32_error, HUGE_VAL) << "the graph overflows float32";
    EXPECT_LE(error, std::max(1e-4 * magnitude, 4 * float32_error));
  } else {
    EXPECT_LE(error, 1);
  }
}

// The bytes of weights, inputs and outputs, which cross an emulated board's slow serial line.
int64_t count_transferred_bytes(const Program& program) {
  int64_t bytes = std::ssize(program.weights);
  for (const auto* tensors : {&program.inputs, &program.outputs}) {
    for (const ProgramTensor& tensor : *tensors) bytes += count_of(tensor.bounds) * size_of(tensor.dtype);
  }
  return bytes;
}

class RandomGraphs : public ::testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    using enum RandomGraph::Style;
    style_ = std::array{Mixed, Mixed, Quantized, Mixed, Mixed, ImageChains, Quantized}[GetParam().seed % 7];
    // A small cache makes the compiler block and tile even these small layers.
    if (GetParam().seed % 2 == 1) target_.cache_bytes = 16 << 10;
    // Each instruction set gets graphs of its own.
    uint32_t seed = GetParam().seed;
    for (const char letter : target_.isa->name) seed = seed * 31 + letter;
    constexpr int64_t kMaxTransferredBytes = 40 << 10;
    do {
      random_.emplace(seed++, GetParam().device.empty() ? kNativeStepCount : kEmulatedStepCount, style_,
                      target_.threaded ? 60'000 : 3'000);
      program_ = generate(random_->graph(), target_);
    } while (!target_.threaded && count_transferred_bytes(program_) > kMaxTransferredBytes);
  }

  // On this machine, guard pages surround every tensor, and two worker counts must agree.
  std::vector<Tensor> run_network(const Blob& binary, const std::vector<Tensor>& inputs) const {
    if (!GetParam().device.empty())
      return Executable(get_device(GetParam().device), Binary::open(binary, "random")).run(inputs);
    std::vector<Tensor> outputs = run_guarded(program_, binary, inputs, 1, Guard::After);
    const std::vector<Tensor> parallel = run_guarded(program_, binary, inputs, 3, Guard::Before);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(outputs[i].bytes(), parallel[i].bytes())) << "3 workers change output " << i;
    }
    return outputs;
  }

  Target target_ = find_target(GetParam().target);
  RandomGraph::Style style_{};
  std::optional<RandomGraph> random_;
  Program program_;
};

TEST_P(RandomGraphs, MatchTheEvaluator) {
  const bool is_quantized = style_ == RandomGraph::Style::Quantized;
  const Graph graph = is_quantized ? optimize(random_->graph()) : random_->graph();
  const Blob binary = assemble(program_, target_);

  for (const double fraction : graph.extent_count > 0 ? std::vector{1.0, 0.4, 0.0} : std::vector{1.0}) {
    const std::vector<Tensor> inputs = random_->inputs(fraction);
    const std::vector<Tensor> float32_results = evaluate(graph, inputs);
    const std::vector<Tensor> float64_results =
        is_quantized ? float32_results : evaluate(graph, inputs, {.float64 = true});
    const std::vector<Tensor> actual = run_network(binary, inputs);
    for (size_t i = 0; i < actual.size(); ++i) {
      SCOPED_TRACE(to_text({.outputs = {random_->graph().outputs[i]}}));
      SCOPED_TRACE(fmt::format("output {}, of shape {}", graph.outputs[i].name, describe(to_shape(actual[i].sizes()))));
      expect_close(actual[i], float32_results[i], float64_results[i], random_->output_grade(i));
    }
  }
}

TEST(FoundByRandomGraphs, ByteReductionsLeaveOutLanesPastTheEnd) {
  const Target target = find_target("native");
  Graph graph;
  std::vector<Tensor> inputs;
  for (const int64_t size : {129, 140, 255, 300}) {
    inputs.push_back(Tensor::of(DType::I8, {size}, std::vector{-3}));
    graph.inputs.push_back({"", input(DType::I8, {size})});
    graph.outputs.push_back({"", reduce(graph.inputs.back().value, Combine::Max, {0})});
  }
  const Program program = generate(graph, target);
  for (const Tensor& output : run_guarded(program, assemble(program, target), inputs, 1, Guard::After)) {
    EXPECT_EQ(output.to_vector<int>(), std::vector{-3});
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, ::testing::ValuesIn(list_cases()), [](const auto& info) {
  std::string name = fmt::format("{}_{}", info.param.target, info.param.seed);
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace ingot::testing
