// The products that save multiplies must keep the promises of plain ones.
#include "compiled.h"
#include "ports/linux/system.h"

namespace ingot::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Winograd, KeepsFloatsAccurateAndInfinitiesInPlace) {
  for (const Ints& sizes : {Ints{1, 19, 22, 70}, Ints{2, 6, 10, 96}}) {
    const Value x = input(DType::F32, to_shape(sizes));
    const Compiled network(x, conv(x, random_weights({3, 3, sizes[3], 75}), kPadded3x3, 1) + random_weights({75}));
    EXPECT_THAT(network.kernels(), HasSubstr("Winograd"));
    const Tensor data = random_tensor(DType::F32, sizes);
    EXPECT_LT(network.error(data), 1e-5);
    data.elements<float>()[5] = INFINITY;
    data.elements<float>()[2000] = NAN;
    data.elements<float>()[4000] = -1e37F;
    EXPECT_LT(network.error(data, 75), 1e-4);
  }
}

TEST(Winograd, KeepsTheErrorOfOutliersInTheirWindows) {
  const Ints sizes{1, 30, 30, 32};
  const Value x = input(DType::F32, to_shape(sizes));
  const Compiled network(x, conv(x, random_weights({3, 3, 32, 32}), kPadded3x3, 1));
  EXPECT_THAT(network.kernels(), HasSubstr("Winograd"));
  for (const float outlier : {300.0F, -9999.0F, 65535.0F, 1e7F}) {
    for (const float scale : {1.0F, 1e-12F}) {
      const Tensor data = random_tensor(DType::F32, sizes);
      const auto elements = data.elements<float>();
      // One element, one pixel, and a region, at different positions within their patches.
      elements[(5 * 30 + 6) * 32 + 3] = outlier * 4;
      std::fill_n(&elements[(13 * 30 + 13) * 32], 32, outlier);
      std::fill_n(&elements[(22 * 30 + 1) * 32], 3 * 30 * 32, outlier);
      for (float& element : elements) element *= scale;
      EXPECT_LT(network.error(data, 32), 1e-4) << outlier << " * " << scale;
    }
  }
}

TEST(Winograd, KeepsTheErrorOfAnOutlierFromChannelsThatIgnoreIt) {
  const Ints sizes{1, 30, 30, 32};
  const Value x = input(DType::F32, to_shape(sizes));
  // Even output channels read only the centre of input channel 3.
  const Shape shape{3, 3, 32, 32};
  const Value is_pruned =
      map(Fn::And, {equal(iota(shape, 2), 3), equal(map(Fn::Rem, {iota(shape, 3), dim_value(2)}), 0)});
  const Value is_centre = equal(iota(shape, 0) * iota(shape, 1), 1);
  const Value weights = random_weights({3, 3, 32, 32}) * 0.1;
  const Compiled network(
      x, clamp(conv(x, select(is_pruned, select(is_centre, weights, 0), weights), kPadded3x3, 1), 0, 6));
  EXPECT_THAT(network.kernels(), HasSubstr("Winograd"));
  for (const float outlier : {100.0F, 1e3F, 1e4F, 1e7F}) {
    const Tensor data = random_tensor(DType::F32, sizes);
    for (int pixel = 0; pixel < 30 * 30; ++pixel) {
      if (pixel / 30 % 7 == 0 && pixel % 30 % 7 == 0) data.elements<float>()[pixel * 32 + 3] = outlier;
    }
    EXPECT_LT(network.error(data), 1e-4) << outlier;
  }
}

TEST(Winograd, KeepsBytesExactAtTheEndsOfTheirRange) {
  for (const DType type : {DType::U8, DType::I8}) {
    const Ints sizes{1, 27, 30, 101};
    const Value x = input(type, to_shape(sizes));
    const Value weights = constant(random_tensor(DType::I8, {3, 3, 101, 120}, -128.9, 127.9));
    const Compiled network(x, conv(x, weights, kPadded3x3, 1, {scalar(type, 7)}));
    if (find_target("native").isa->words.depth == 2 && find_target("native").isa->matrices.tile.empty()) {
      EXPECT_THAT(network.kernels(), HasSubstr("Winograd"));
    }
    const Tensor data = random_tensor(DType::U8, sizes, 0, 256);
    EXPECT_EQ(network.error(data.viewed_as(type, sizes)), 0);
    for (uint8_t& byte : data.elements<uint8_t>()) byte = (byte < 128 ? 0 : 255) ^ (type == DType::I8 ? 128 : 0);
    EXPECT_EQ(network.error(data.viewed_as(type, sizes)), 0);
  }
}

TEST(Winograd, LeavesSumsThatCouldOverflowToThePlainProduct) {
  const Ints sizes{1, 28, 28, 128};
  const Value x = input(DType::U8, to_shape(sizes));
  const Compiled network(x, conv(x, full(DType::I8, {3, 3, 128, 128}, -128), kPadded3x3, 1));
  EXPECT_EQ(network.error(Tensor::of(DType::U8, sizes, std::vector{255})), 0);
}

TEST(Winograd, FollowsSizesThatVary) {
  Graph graph;
  const Value x = input(DType::F32, {1, graph.new_extent(1, 40), graph.new_extent(1, 40), 64});
  graph.inputs = {{"x", x}};
  graph.outputs = {{"y", conv(x, random_weights({3, 3, 64, 48}), kPadded3x3, 1)}};
  const Compiled network(graph);
  EXPECT_THAT(network.kernels(), HasSubstr("Winograd"));
  for (const Ints& sizes : {Ints{1, 1, 1, 64}, Ints{1, 7, 18, 64}, Ints{1, 40, 37, 64}}) {
    EXPECT_LT(network.error(random_tensor(DType::F32, sizes)), 1e-5);
  }
}

Tensor random_data(DType type, const Ints& sizes) {
  return is_float(type) ? random_tensor(type, sizes) : random_tensor(DType::U8, sizes, 0, 256).viewed_as(type, sizes);
}

// Tuning may take any plan, so every one must be right.
TEST(Plans, AllGiveTheSameSums) {
  struct Layer {
    Ints image;
    Window window;
    int64_t columns;
  };
  const Layer layers[] = {
      {{1, 9, 21, 16}, kPadded3x3, 16},
      {{2, 9, 11, 24}, {.size = {5, 4}, .stride = {1, 2}, .pad_before = {2, 3}, .pad_after = {1, 0}}, 3},
      {{1, 1, 300, 32}, {.size = {1, 7}, .pad_before = {0, 3}, .pad_after = {0, 3}}, 24}};
  std::string sources;
  for (const DType type : {DType::F32, DType::U8}) {
    for (const auto& [image, window, columns] : layers) {
      const Value x = input(type, to_shape(image));
      const Value weights =
          constant(random_data(is_float(type) ? type : DType::I8, {window.size[0], window.size[1], image[3], columns}));
      const Value y = conv(x, weights, window, 1, is_float(type) ? ZeroPoints{} : ZeroPoints{scalar(type, 7)});
      const Program plain = generate({.inputs = {{"x", x}}, .outputs = {{"y", y}}}, find_target("native"));
      for (int rank = 0; rank < 5; ++rank) {
        GenerateOptions options;
        for (const ProgramStep& step : plain.steps) options.tuning.ranks[step.choice] = rank;
        const Compiled network(x, y, find_target("native"), options);
        EXPECT_LE(network.error(random_data(type, image)), is_float(type) ? 1e-5 : 0) << network.kernels();
        sources += network.program().source;
      }
    }
  }
  EXPECT_THAT(sources, HasSubstr("Staged::Columns"));
  if (find_target("native").isa->folds) EXPECT_THAT(sources, HasSubstr("FoldedDot"));
}

TEST(SparseInputs, GiveTheSumsOfDenseOnes) {
  if (!find_target("native").isa->skips_zeros) GTEST_SKIP() << "this processor has no use for them";
  for (const int64_t stride : {1, 2}) {
    const Ints sizes{2, 4 * stride, 5 * stride, 300};
    Window window = kPadded3x3;
    window.stride = {stride, stride};
    const Value x = input(DType::F32, to_shape(sizes));
    const Compiled network(x,
                           conv(maximum(x, 0.0), random_weights({3, 3, 300, 250}), window, 1) + random_weights({250}));
    EXPECT_THAT(network.kernels(), HasSubstr("sparse"));
    for (const double highest : {-0.5, 0.05, 9.0}) {
      const Tensor data = random_tensor(DType::F32, sizes, -1, highest);
      data.elements<float>()[299] = INFINITY;
      data.elements<float>().back() = NAN;
      EXPECT_LT(network.error(data), 1e-5) << highest;
    }
  }
}

TEST(SparseInputs, KeepBytesExact) {
  const Isa& isa = *find_target("native").isa;
  if (!isa.skips_zeros || isa.bytes.tile.empty() || !isa.matrices.tile.empty())
    GTEST_SKIP() << "not for this processor";
  for (const int64_t columns : {256, 200}) {
    const Ints sizes{1, 6, 7, 328};
    const Value x = input(DType::U8, to_shape(sizes));
    const Compiled network(
        x, conv(x, constant(random_data(DType::I8, {3, 2, 328, columns})), {.size = {3, 2}, .pad_before = {1, 1}}, 1));
    if (columns == 256) EXPECT_THAT(network.kernels(), HasSubstr("sparse"));
    const Tensor data = random_data(DType::U8, sizes);
    EXPECT_EQ(network.error(data), 0);
    for (uint8_t& byte : data.elements<uint8_t>()) byte = byte % 32 == 31 ? byte : 0;
    EXPECT_EQ(network.error(data), 0);
  }
}

TEST(SmallGroups, KeepInfinitiesInTheirOwnGroup) {
  const Ints sizes{1, 9, 19, 44};
  const Value x = input(DType::F32, to_shape(sizes));
  const Compiled network(x, conv(x, random_weights({3, 3, 2, 44}), kPadded3x3, 22));
  EXPECT_THAT(network.kernels(), HasSubstr("grouped"));
  const Tensor data = random_tensor(DType::F32, sizes);
  data.elements<float>()[1001] = INFINITY;
  EXPECT_LT(network.error(data), 1e-5);
}

TEST(SmallGroups, FillLanesExactlyInBytes) {
  for (const int64_t size : {2, 4, 8}) {
    for (const int64_t stride : {1, 2}) {
      const Ints sizes{1, 6, 19, 13 * size};
      Window window = kPadded3x3;
      window.stride = {stride, stride};
      const Value x = input(DType::U8, to_shape(sizes));
      const Value weights = constant(random_data(DType::I8, {3, 3, size, sizes[3]}));
      const Compiled network(x, conv(stride == 1 ? x : x + 1.0, weights, window, 13, {scalar(DType::U8, 7)}));
      EXPECT_EQ(network.error(random_data(DType::U8, sizes)), 0) << network.kernels();
    }
  }
}

TEST(SmallGroups, MergeExactlyInBytes) {
  const Ints sizes{1, 9, 10, 48};
  const Value x = input(DType::U8, to_shape(sizes));
  const Value weights = constant(random_data(DType::U8, {3, 3, 4, 24}));
  const Compiled network(
      x, conv(x, weights, kPadded3x3, 12, {scalar(DType::U8, 7), constant(random_data(DType::U8, {24}))}));
  EXPECT_EQ(network.error(random_data(DType::U8, sizes)), 0);
}

TEST(Bfloat16, RoundsOperandsOnlyWhenAskedTo) {
  if (find_target("native").isa->bfloats.tile.empty()) GTEST_SKIP() << "this processor has no such products";
  const Ints sizes{1, 30, 30, 45};
  const Value x = input(DType::F32, to_shape(sizes));
  const Value y = conv(x, random_weights({3, 3, 45, 64}), {.size = {3, 3}, .stride = {2, 2}}, 1);
  const Compiled network(x, y, find_target("native"), {.precision = Precision::Bfloat16});
  const Tensor data = random_tensor(DType::F32, sizes);
  data.elements<float>()[45 * 33] = INFINITY;  // Just past a patch of odd length.
  EXPECT_LT(network.error(data), 1e-2);
  EXPECT_GT(network.error(data), 1e-4);
  EXPECT_LT(Compiled(x, y).error(data), 1e-5);
}

// Only Zen 5 gains from this method, but its kernel also runs on AVX2, where it spills registers.
class PairedSums : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!isa_.paired.tile.empty()) return;
    target_ = find_target("haswell");
    if ((target_.features & ~os::this_processor().features) != 0) GTEST_SKIP() << "this processor lacks AVX2";
    isa_ = *target_.isa;
    isa_.paired = {"PairedDot", DType::F32, DType::F32, 8, 3, 32, 42};
    target_.isa = &isa_;
  }

  Compiled compile_network(const Value& x, const Value& y) const { return {x, y, target_}; }

  Target target_ = find_target("native");
  Isa isa_ = *target_.isa;
};

TEST_F(PairedSums, KeepTheErrorOfAnOutlierFromColumnsThatIgnoreIt) {
  const Value x = input(DType::F32, {60, 384});
  const Tensor weights = random_tensor(DType::F32, {384, 256});
  std::fill_n(&weights.elements<float>()[7 * 256], 128, 0);
  const Compiled network = compile_network(x, matmul(x, constant(weights)));
  EXPECT_THAT(network.kernels(), HasSubstr("Paired"));
  const Tensor data = random_tensor(DType::F32, {60, 384});
  for (int row = 0; row < 60; ++row) data.elements<float>()[row * 384 + 7] = std::ldexp(1.0F, row / 2);
  EXPECT_LT(network.error(data, 128), 2e-5);
}

TEST_F(PairedSums, KeepEachRowAccurateWhateverItsScale) {
  constexpr int64_t kDepth = 401;
  const Value x = input(DType::F32, {57, kDepth});
  const Compiled network = compile_network(x, matmul(x, random_weights({kDepth, 250})));
  EXPECT_THAT(network.kernels(), HasSubstr("Paired"));
  const Tensor data = random_tensor(DType::F32, {57, kDepth}, 0, 1);
  const auto elements = data.elements<float>();
  for (int row = 0; row < 15; ++row) {
    for (float& element : elements.subspan(row * kDepth, kDepth)) element *= std::pow(10.0F, row * 5 - 35);
  }
  std::fill_n(&elements[20 * kDepth], 2 * kDepth, 0);
  elements[21 * kDepth + 3] = 1;
  elements[22 * kDepth + 7] = 1e6F;
  elements[23 * kDepth + 400] = -INFINITY;
  elements[24 * kDepth] = NAN;
  EXPECT_LT(network.error(data, 250), 1e-5);
}

TEST_F(PairedSums, BalanceFeaturesOfDifferentUnits) {
  const Tensor units = random_tensor(DType::F32, {384}, -20, 20);
  const Value scales = map(Fn::Exp, {constant(units)});
  const Value x = input(DType::F32, {60, 384});
  const Compiled network = compile_network(x, matmul(x, random_weights({384, 256}) / unsqueeze(scales, 1)));
  EXPECT_THAT(network.kernels(), HasSubstr("Paired"));
  EXPECT_LT(network.error(constant_of(random_weights({60, 384}) * scales).value(), 256), 1e-5);
}

TEST_F(PairedSums, StayAccurateWhenAFewChannelsAreLargeThroughout) {
  const Ints sizes{1, 1, 90, 384};
  const Value x = input(DType::F32, to_shape(sizes));
  const Compiled network = compile_network(x, conv(x, random_weights({1, 3, 384, 192}), {.size = {1, 3}}, 1));
  EXPECT_THAT(network.kernels(), HasSubstr("Paired"));
  const Tensor data = random_tensor(DType::F32, sizes);
  for (int64_t i = 0; i < data.count(); ++i) data.elements<float>()[i] += i % 384 == 7 || i % 384 == 250 ? 1000 : 0;
  EXPECT_LT(network.error(data), 2.5e-6);
}

TEST_F(PairedSums, TakeInAFactorForEachChannel) {
  const Value x = input(DType::F32, {1, 7, 7, 384});
  const Value gates = map(Fn::Sigmoid, {reduce(x, Combine::Sum, {1, 2})});
  const Compiled network = compile_network(x, conv(gates * x, random_weights({1, 1, 384, 256}), {}, 1));
  EXPECT_LT(network.program().arena_bytes, 7 * 7 * 384 * 4);
  EXPECT_LT(network.error(random_tensor(DType::F32, {1, 7, 7, 384})), 1e-5);
}

TEST_F(PairedSums, LeaveSpectraToThePlainProduct) {
  const Value x = input(DType::F32, {60, 384});
  const Value bins = matmul(x, random_weights({384, 256}));
  const Value real = slice(bins, 1, 0, 128);
  const Value imaginary = slice(bins, 1, 128, 128);
  EXPECT_THAT(compile_network(x, bins).kernels(), HasSubstr("Paired"));
  EXPECT_THAT(compile_network(x, real * real + imaginary * imaginary).kernels(), Not(HasSubstr("Paired")));
}

TEST_F(PairedSums, LeaveSparseWeightsToThePlainProduct) {
  const Value x = input(DType::F32, {60, 384});
  const Compiled network =
      compile_network(x, matmul(x, cast(equal(iota({384, 384}, 0), iota({384, 384}, 1)), DType::F32)));
  EXPECT_THAT(network.kernels(), Not(HasSubstr("Paired")));
  EXPECT_EQ(network.error(random_tensor(DType::F32, {60, 384})), 0);
}

}  // namespace
}  // namespace ingot::testing
