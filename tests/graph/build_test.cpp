#include "graph/build.h"

#include <gtest/gtest.h>

#include <random>

#include "graph/error.h"

namespace ingot {
namespace {

TEST(Dim, EqualSizesCompareEqual) {
  const Dim n = Dim::extent(0, 1, 512);
  EXPECT_EQ(n * 384 / 12 / n, 32);
  EXPECT_EQ((n + 1) * (n - 1), n * n - 1);
  EXPECT_EQ(min(n, INT64_MAX), n);
  EXPECT_EQ(max(n - 1, 0), n - 1);
  EXPECT_NE(n / 2 * 2, n);
  EXPECT_THROW((void)n.value(), Error);
}

TEST(Dim, DivisionFindsFactorsAndRemainders) {
  const Dim n = Dim::extent(0, 1, 512);
  const Dim m = Dim::extent(1, 0, 64);
  EXPECT_EQ((n + m) * (n / 2 + 1) * 384 / ((n + m) * 64), (n / 2 + 1) * 6);
  EXPECT_EQ(((n - 1) / 2 + 1 - 1) / 2 + 1, (n + 3) / 4);
  EXPECT_EQ((n % 8).low(), 0);
  EXPECT_EQ((n % 8).bound(), 7);
  EXPECT_EQ(min(n / 2 * 2, n), n / 2 * 2);
}

TEST(Dim, ExpressionsKeepTheirValueAndBounds) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const Ints extents{1 + static_cast<int64_t>(random() % 20), static_cast<int64_t>(random() % 8)};
    std::vector<std::pair<Dim, int64_t>> known{
        {Dim::extent(0, 1, 20), extents[0]}, {Dim::extent(1, 0, 7), extents[1]}, {3, 3}, {-2, -2}};
    for (int step = 0; step < 5; ++step) {
      const auto [a, x] = known[random() % known.size()];
      const auto [b, y] = known[random() % known.size()];
      const int64_t divisor = 1 + static_cast<int64_t>(random() % 5);
      const std::vector<std::pair<Dim, int64_t>> results{
          {a + b, x + y},
          {a * b, x * y},
          {a % divisor, (x % divisor + divisor) % divisor},
          {a * (b * b + 1) / (b * b + 1), x},
          {min(a, b), std::min(x, y)},
          {max(a, b), std::max(x, y)},
          {a / divisor, (x - (x % divisor + divisor) % divisor) / divisor}};
      const auto& [dim, value] = known.emplace_back(results[random() % results.size()]);
      ASSERT_EQ(dim.evaluate(extents), value) << dim.text();
      ASSERT_TRUE(dim.low() <= value && value <= dim.bound()) << dim.text();
    }
  }
}

TEST(Build, ShapeArithmeticStaysKnown) {
  const Dim n = Dim::extent(0, 1, 512);
  const Value shape = dims_value({1, n, 384});
  const Value target = concat({slice(shape, 0, 1, 1) * 2.0, slice(shape, 0, 2, 1) / 2.0}, 0);
  EXPECT_EQ(dims_of(target), (Shape{n * 2, 192}));
}

TEST(Build, BroadcastConstantsStaySmall) {
  const Value x = transpose(full(DType::F32, {1000, 2000}, 2) * 3.0, {1, 0});
  EXPECT_TRUE(x->as<op::Broadcast>());
  EXPECT_EQ(uniform_of(x), 6);
}

TEST(Build, ClampTakesValuesAsBounds) {
  const Value x = constant(Tensor::of(DType::I32, {3}, std::vector{-5, 1, 5}));
  const Value clamped = clamp(x, scalar(DType::I32, 0), scalar(DType::I32, 2));
  EXPECT_EQ(dims_of(clamped), (Shape{0, 1, 2}));
}

TEST(Build, RefusesOperandsThatDoNotFit) {
  const Value x = input(DType::F32, {2, 3});
  EXPECT_THROW(matmul(x, x), Error);
  EXPECT_THROW(reshape(x, {7}), Error);
  EXPECT_THROW(slice(x, 1, 2, 2), Error);
  EXPECT_THROW(x + input(DType::I32, {2, 3}), Error);
  EXPECT_THROW(input(DType::F32, {1 << 20, 1 << 20}), Error);
}

TEST(Graph, LongChainsNeedNoDeepRecursion) {
  Value x = input(DType::F32, {1});
  for (int i = 0; i < 200000; ++i) x = make(op::Map{Fn::Neg}, {x}, DType::F32, {1});
  EXPECT_EQ(nodes_of({x}).size(), 200001);
}

}  // namespace
}  // namespace ingot
