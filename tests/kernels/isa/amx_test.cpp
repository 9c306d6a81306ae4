// On a processor with AMX these run on the hardware, and elsewhere through its model.
#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>

#include "codegen/compile.h"
#include "device/executable.h"
#include "graph/build.h"
#include "graph/evaluate.h"
#include "session/values.h"
#include "tests/kernels/isa/amx_model.h"
#include "tests/kernels/isa/products.h"

namespace ingot {
namespace {

class Amx : public testing::Test {
 protected:
  void SetUp() override {
    if (target_.isa->header != "x86.h") GTEST_SKIP() << "the code around the tile instructions needs AVX2";
    // The choices of a processor with AMX. Products that are too small for it need VNNI.
    if (target_.isa->bytes.tile.empty()) isa_.bytes = find_target("sapphirerapids").isa->bytes;
    isa_.matrices = find_target("sapphirerapids").isa->matrices;
    isa_.paired = {};
    isa_.floats.macs_per_cycle = 8;  // So that small float products go to the tiles too.
    target_.isa = &isa_;
  }

  static bool uses_tiles(const Binary& binary) {
    return std::ranges::any_of(binary.description().steps,
                               [](const ProgramStep& step) { return step.kernel.find("AmxDot") != std::string::npos; });
  }

  static std::vector<Tensor> run(const std::shared_ptr<const Binary>& binary, const std::vector<Tensor>& inputs,
                                 int threads) {
    const Device device("cpu", {.threads = threads});
    const MemoryUse needs = Executable(device, binary).memory();
    const Regions regions{device.allocate(needs.activations), device.allocate(needs.scratch),
                          device.allocate(needs.fast)};
    std::vector<std::span<const std::byte>> memory = {binary->bytes()};
    for (const Buffer& region : {*regions.activations, *regions.scratch, *regions.fast}) {
      memory.emplace_back(region.host_address(), region.size());
    }
    for (const Tensor& input : inputs) memory.emplace_back(input.bytes());
    const AmxModel model(memory);
    std::vector<Tensor> outputs = Executable(device, binary, regions).run(inputs);
    EXPECT_EQ(AmxModel::configured_threads(), 0);
    return outputs;
  }

  Target target_ = find_target("native");
  Isa isa_ = *target_.isa;
};

TEST_F(Amx, MultipliesAtEveryEdge) {
  for (const ProductCase& product : dense_products(DType::U8, DType::I8)) {
    const auto binary = Binary::open(compile(product.graph, target_), product.name);
    EXPECT_TRUE(uses_tiles(*binary)) << product.name;
    for (const std::vector<Tensor>& inputs : product.trials) {
      for (const int threads : {1, 3}) {
        EXPECT_TRUE(are_right(run(binary, inputs, threads), product.graph, inputs)) << product.name;
      }
    }
  }
}

TEST_F(Amx, MultipliesFloatsAtEveryEdge) {
  int on_tiles = 0;
  for (const ProductCase& product : dense_products(DType::F32, DType::F32)) {
    const auto binary = Binary::open(compile(product.graph, target_), product.name);
    on_tiles += uses_tiles(*binary);
    EXPECT_TRUE(are_right(run(binary, product.trials[0], 3), product.graph, product.trials[0])) << product.name;
  }
  EXPECT_GE(on_tiles, 7);
}

// The cases' floats are small whole numbers, which bfloat16 holds.
TEST_F(Amx, MultipliesBfloatsAtEveryEdge) {
  if (isa_.bfloats.tile.empty()) GTEST_SKIP() << "this processor cannot round to bfloat16";
  isa_.bfloats = find_target("sapphirerapids").isa->bfloats;
  int on_tiles = 0;
  for (const ProductCase& product : dense_products(DType::F32, DType::F32)) {
    const Program program = generate(product.graph, target_, {.precision = Precision::Bfloat16});
    on_tiles += program.source.find("BfloatAmxDot") != std::string::npos;
    const auto binary = Binary::open(assemble(program, target_), product.name);
    EXPECT_TRUE(are_right(run(binary, product.trials[0], 3), product.graph, product.trials[0])) << product.name;
  }
  EXPECT_GE(on_tiles, 7);
}

TEST_F(Amx, KeepsThePromiseForFloats) {
  constexpr int64_t kRows = 40;
  constexpr int64_t kDepth = 200;
  constexpr int64_t kColumns = 72;
  // Each column sums to zero, so that an offset cancels.
  const Tensor weights = random_tensor(DType::F32, {kDepth, kColumns}, 1);
  const auto w = weights.elements<float>();
  std::ranges::transform(w.first(w.size() / 2), w.begin() + std::ssize(w) / 2, std::negate());
  w[0] = w[w.size() / 2] = 0;
  const Value x = input(DType::F32, {kRows, kDepth});
  const Graph graph{.inputs = {{"x", x}}, .outputs = {{"y", matmul(x, constant(weights))}}};
  const auto binary = Binary::open(compile(graph, target_), "floats");
  ASSERT_TRUE(uses_tiles(*binary));

  const std::vector<Tensor> inputs = {random_tensor(DType::F32, {kRows, kDepth}, 2)};
  const auto row = [&](int64_t index) { return inputs[0].elements<float>().subspan(index * kDepth, kDepth); };
  row(1)[0] = INFINITY;
  row(2)[7] = NAN;
  row(3)[199] = -FLT_MAX;
  std::ranges::fill(row(4), 0);
  for (float& term : row(5)) term *= 1e-37F;
  for (float& term : row(6)) term *= 1e30F;
  for (float& term : row(39)) term += 10;

  const auto found = to_reals(run(binary, inputs, 1)[0]);
  const auto exact = to_reals(evaluate(graph, inputs, {.float64 = true})[0]);
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    // Each row is held to its own largest result.
    const auto own = std::span(exact).subspan(i / kColumns * kColumns, kColumns);
    if (std::isfinite(exact[i])) {
      EXPECT_NEAR(found[i], exact[i], 1e-5 * std::abs(std::ranges::max(own, {}, [](double y) { return std::abs(y); })))
          << "row " << i / kColumns;
    } else {
      EXPECT_TRUE(found[i] == exact[i] || (std::isnan(found[i]) && std::isnan(exact[i]))) << "row " << i / kColumns;
    }
  }
}

// Runs a public model with and without the tiles.
class AmxOnModels : public Amx {
 protected:
  void SetUp() override {
    Amx::SetUp();
    if (!std::getenv("INGOT_TEST_MODELS")) GTEST_SKIP() << "INGOT_TEST_MODELS is not set";
    if (find_target("native").isa->bytes.tile.empty()) GTEST_SKIP() << "this processor lacks VNNI";
  }

  // The largest difference of the first output, as a share of its largest magnitude.
  double difference_in(const std::string& name) {
    const Model model = Model::read(std::filesystem::path(std::getenv("INGOT_TEST_MODELS")) / name);
    const Graph graph = import_model(model.source(), {}).graph;
    std::vector<Tensor> inputs;
    for (const Port& port : graph.inputs) {
      inputs.push_back(random_tensor(port.value->dtype, bounds_of(port.value->shape), 1));
    }
    const auto with_tiles = Binary::open(compile(graph, target_), name);
    EXPECT_TRUE(uses_tiles(*with_tiles));
    const auto found = to_reals(run(with_tiles, inputs, 2)[0]);
    isa_.matrices = {};
    const auto expected = to_reals(run(Binary::open(compile(graph, target_), name), inputs, 1)[0]);
    double difference = 0;
    double magnitude = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      difference = std::isnan(found[i]) ? HUGE_VAL : std::max(difference, std::abs(found[i] - expected[i]));
      magnitude = std::max(magnitude, std::abs(expected[i]));
    }
    return difference / magnitude;
  }
};

TEST_F(AmxOnModels, GivesTheSameBytesAsVnni) { EXPECT_EQ(difference_in("resnet8_int8.tflite"), 0); }

TEST_F(AmxOnModels, StaysCloseToPlainFloats) { EXPECT_LT(difference_in("resnet8_fp32.tflite"), 2e-5); }

}  // namespace
}  // namespace ingot
