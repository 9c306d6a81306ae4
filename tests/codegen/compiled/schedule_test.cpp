#include "compiled.h"
#include "graph/error.h"
#include "import/lower/math.h"

namespace ingot::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Expands, filters and projects, with a residual; then halves the image.
Value bottleneck(const Value& x) {
  const Value wide = maximum(conv(x, random_weights({1, 1, 8, 48}), {}, 1), 0.0);
  const Value filtered = conv(wide, random_weights({3, 3, 1, 48}), kPadded3x3, 48);
  const Value sum = x + conv(filtered, random_weights({1, 1, 48, 8}), {}, 1);
  return pool(sum, {.size = {3, 3}, .stride = {2, 2}, .pad_before = {1, 1}}, Combine::Max);
}

TEST(Schedule, ProducersWriteIntoConcatenationsAndOutputs) {
  const Value x = input(DType::F32, {1, 5, 5, 8});
  const auto branch = [&] { return maximum(conv(x, random_weights({1, 1, 8, 20}), {}, 1) + 1.0, 0.0); };
  const Compiled network(x, reshape(concat({branch(), branch()}, 3), {25, 40}));
  EXPECT_EQ(network.program().steps.size(), 2);
  EXPECT_EQ(network.program().arena_bytes, 0);
  EXPECT_LT(network.error(random_tensor(DType::F32, {1, 5, 5, 8})), 1e-6);
}

TEST(Schedule, SoftmaxIsOneStepAlongAnyAxis) {
  for (const int axis : {0, 1}) {
    const Value x = input(DType::F32, {37, 91});
    const Value powers = map(Fn::Exp, {x - reduce(x, Combine::Max, {axis})});
    const Compiled network(x, powers / reduce(powers, Combine::Sum, {axis}));
    EXPECT_EQ(network.kernels(), "reduce; ");
    const Tensor data = random_tensor(DType::F32, {37, 91}, -20, 20);
    data.elements<float>()[3] = -INFINITY;
    data.elements<float>()[500] = NAN;
    EXPECT_LT(network.error(data), 1e-6);
  }
}

TEST(Strips, ChainLayersThatOutgrowTheCache) {
  const Ints sizes{1, 61, 40, 8};
  const Value x = input(DType::F32, to_shape(sizes));
  const Value y = bottleneck(x);
  const Tensor data = random_tensor(DType::F32, sizes);
  Target target = find_target("native");
  target.cache_bytes = 256 << 10;
  const Compiled chained(x, y, target);
  target.cache_bytes = 64 << 20;
  const Compiled whole(x, y, target);
  EXPECT_THAT(chained.kernels(), HasSubstr(" > depthwise"));
  EXPECT_THAT(whole.kernels(), Not(HasSubstr(">")));
  EXPECT_LT(chained.error(data), 1e-5);
  EXPECT_EQ(chained.run(data), whole.run(data));
}

TEST(Strips, TakeABatchImageByImage) {
  const Ints sizes{3, 21, 40, 8};
  const Value x = input(DType::F32, to_shape(sizes));
  Target target = find_target("native");
  target.cache_bytes = 256 << 10;
  const Compiled network(x, bottleneck(x), target);
  EXPECT_THAT(network.kernels(), HasSubstr(" > depthwise"));
  EXPECT_LT(network.error(random_tensor(DType::F32, sizes)), 1e-5);
}

TEST(Strips, NeverHoldAllTheScoresOfAttention) {
  const Ints sizes{2, 150, 3, 20};
  const Value x = input(DType::F32, to_shape(sizes));
  const Value heads = transpose(x, {0, 2, 1, 3});
  const Value scores = matmul(heads, transpose(heads, {0, 1, 3, 2})) + random_weights({2, 1, 1, 150});
  const Value powers = map(Fn::Exp, {scores - reduce(scores, Combine::Max, {-1})});
  const Value mixed = matmul(powers / reduce(powers, Combine::Sum, {-1}), map(Fn::Tanh, {heads}));
  Target target = find_target("native");
  target.cache_bytes = 128 << 10;
  const Compiled network(x, transpose(mixed, {0, 2, 1, 3}), target);
  EXPECT_LT(network.program().arena_bytes, count_of(scores->shape).value() * 4);
  EXPECT_LT(network.error(random_tensor(DType::F32, sizes)), 1e-5);
}

TEST(Strips, MeetARamBudgetOrNameTheLeastThatWouldDo) {
  const Ints sizes{1, 30, 20, 8};
  const Value x = input(DType::F32, to_shape(sizes));
  const Value y = reduce(bottleneck(x), Combine::Sum, {1, 2});
  Target target = find_target("native");
  target.threaded = false;
  const Graph graph{.inputs = {{"x", x}}, .outputs = {{"y", y}}};
  int64_t least = 0;
  try {
    generate(graph, target, {.ram_bytes = 100});
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_THAT(message, HasSubstr("its peak is at step"));
    least = std::stoll(message.substr(message.find("would do is ") + 12));
  }
  EXPECT_LT(least * 4, generate(graph, target).arena_bytes);
  const Compiled network(x, y, target, {.ram_bytes = least});
  EXPECT_LE(network.program().arena_bytes, least);
  EXPECT_LT(network.error(random_tensor(DType::F32, sizes)), 1e-5);
}

TEST(Transposes, TurnWholeSquaresInRegisters) {
  for (const DType type : {DType::U8, DType::I16, DType::F32, DType::F64}) {
    const Value x = input(type, {3, 37, 21});
    const Compiled network(x, transpose(x, {0, 2, 1}) + constant(random_tensor(type, {37}, 0, 100)));
    EXPECT_THAT(network.program().source, ::testing::HasSubstr("store_transposed"));
    EXPECT_LT(network.error(random_tensor(type, {3, 37, 21}, 0, 100)), 1e-7);
  }
}

TEST(Transposes, AreTurnedBeforeTheyMeetAnotherLayout) {
  const Value x = input(DType::F32, {200, 200});
  const Compiled network(x, matmul(x, random_weights({200, 200})) + transpose(x, {1, 0}));
  EXPECT_THAT(network.program().source, ::testing::Not(::testing::HasSubstr("load_strided")));
  EXPECT_LT(network.error(random_tensor(DType::F32, {200, 200})), 1e-5);
}

TEST(Softmax, GivesMaskedScoresNothingAndPassesNanOn) {
  const Value x = input(DType::F32, {19, 77});
  const Value shares = map(Fn::Exp, {x - reduce(x, Combine::Max, {1})});
  const Value y = shares / reduce(shares, Combine::Sum, {1});
  const Tensor data = random_tensor(DType::F32, {19, 77}, -20, 20);
  std::ranges::copy(std::vector{-INFINITY, -3.4e38F, -1e4F}, data.elements<float>().begin());
  data.elements<float>()[100] = NAN;
  data.elements<float>()[200] = INFINITY;
  for (const char* target : {"native", "generic"}) {
    const Compiled network(x, y, find_target(target));
    EXPECT_LT(network.error(data, 77), 1e-6) << target;
    EXPECT_THAT(std::span<const double>(network.run(data)).first(3), ::testing::Each(0)) << target;
  }
}

TEST(Softmax, TakesRowsOfEveryShortLength) {
  for (const int64_t size : {2, 3, 5, 16, 21, 32, 33}) {
    const Value x = input(DType::F32, {2, 37, size});
    const Value shares = map(Fn::Exp, {x - reduce(x, Combine::Max, {2})});
    EXPECT_LT(
        Compiled(x, shares / reduce(shares, Combine::Sum, {2})).error(random_tensor(DType::F32, {2, 37, size}), size),
        1e-6)
        << size;
  }
}

TEST(ShortRows, AreReducedAfterAGather) {
  const Value x = input(DType::F32, {9, 21});
  const Value rows = take(x, map(Fn::Rem, {iota({45}, 0) * 4.0, scalar(DType::I64, 9)}), 0) * random_weights({45, 1});
  const Compiled network(x, lower::arg_extreme(rows, Combine::Max, 1, false));
  EXPECT_EQ(network.error(random_tensor(DType::F32, {9, 21})), 0);
}

TEST(Softmax, FusesWithAReductionOfItsShares) {
  const Value x = input(DType::F32, {3, 21, 16});
  const Value shares = map(Fn::Exp, {x - reduce(x, Combine::Max, {2})});
  const Value mean = reduce(shares / reduce(shares, Combine::Sum, {2}) * random_weights({16}), Combine::Sum, {2});
  const Compiled network(x, mean);
  EXPECT_EQ(network.program().steps.size(), 1);
  EXPECT_LT(network.error(random_tensor(DType::F32, {3, 21, 16}, -5, 5)), 1e-6);
}

TEST(Sizes, MeetLargeNumbersIn64Bits) {
  Graph graph;
  const Value x = input(DType::F32, {graph.new_extent(1, 9)});
  const Value size = dim_value(x->dim(0));
  const Value large = scalar(DType::I64, 0x1p40 + 5);
  graph.inputs = {{"x", x}};
  graph.outputs = {{"y", binary(Fn::Rem, large, size) + large / size + size * 1e9}};
  const int64_t expected = ((int64_t{1} << 40) + 5) % 7 + ((int64_t{1} << 40) + 5) / 7 + 7'000'000'000;
  EXPECT_THAT(Compiled(graph).run(random_tensor(DType::F32, {7})), ::testing::ElementsAre(expected));
}

TEST(Transcendentals, AreWithinAFewUnitsInTheLastPlace) {
  constexpr int64_t kCount = 2000;
  const Tensor data = random_tensor(DType::F32, {kCount});
  const auto elements = data.elements<float>();
  for (int64_t i = 0; i < kCount; ++i) elements[i] *= std::pow(10.0F, static_cast<float>(i % 8 - 6)) * 8;
  std::ranges::copy(std::vector{0.0F, INFINITY, -INFINITY, NAN}, elements.begin());
  const Value x = input(DType::F32, {kCount});
  Values results{binary(Fn::Pow, x, 3.0), binary(Fn::Pow, x, -0.7)};
  for (const Fn fn : {Fn::Exp, Fn::Log, Fn::Sin, Fn::Cos, Fn::Atan, Fn::Tanh, Fn::Sigmoid, Fn::Erf}) {
    results.push_back(map(fn, {x}));
  }
  std::vector targets{"native", "generic"};
  for (const char* target : {"haswell", "skylake-avx512"}) {
    const uint64_t needs = find_target(target).features;
    if ((find_target("native").features & needs) == needs) targets.push_back(target);
  }
  for (const char* target : targets) {
    EXPECT_LT(Compiled(x, concat(results, 0), find_target(target)).error(data, 1), 1.5e-6) << target;
  }
}

}  // namespace
}  // namespace ingot::testing
