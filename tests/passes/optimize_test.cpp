#include <gtest/gtest.h>

#include <algorithm>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "passes/passes.h"
#include "tests/random_tensor.h"

namespace ingot::testing {
namespace {

constexpr Window kPadded3x3{.size = {3, 3}, .pad_before = {1, 1}, .pad_after = {1, 1}};

Value weights(const Ints& sizes) { return constant(random_tensor(DType::F32, sizes)); }

// On [N, C, H, W], as an importer of ONNX writes it.
Value planar_conv(const Value& x, const Value& w, const Window& window = {}) {
  return transpose(conv(transpose(x, {0, 2, 3, 1}), w, window, 1), {0, 3, 1, 2});
}

Value quantized(const Value& x, double scale, double zero) {
  return map(Fn::Quantize, {x, scalar(DType::F32, scale), scalar(DType::U8, zero)});
}

Value dequantized(const Value& q, double scale, double zero) {
  return map(Fn::Dequantize, {q, scalar(DType::F32, scale), scalar(q->dtype, zero)});
}

// Optimises y(x), and checks that it still gives the same within `tolerance`.
Values optimized(const Value& x, const Value& y, double tolerance) {
  const Graph graph{.inputs = {{"x", x}}, .outputs = {{"y", y}}};
  const Graph result = optimize(graph);
  const std::vector inputs{is_float(x->dtype) ? random_tensor(x->dtype, static_sizes(x->shape))
                                              : random_tensor(x->dtype, static_sizes(x->shape), 0, 256)};
  const auto expected = evaluate(graph, inputs)[0].to_vector<double>();
  const auto found = evaluate(result, inputs)[0].to_vector<double>();
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(found[i], expected[i], tolerance);
  return nodes_of(result.roots());
}

int64_t count(const Values& nodes, std::string_view name) {
  return std::ranges::count_if(nodes, [&](const Value& node) { return name_of(node->op) == name; });
}

TEST(Optimize, KeepsImagesChannelsLastAndFoldsNormalisation) {
  const Value x = input(DType::F32, {1, 4, 5, 6});
  const Value first = maximum((planar_conv(x, weights({1, 1, 4, 8})) - weights({8, 1, 1})) * weights({8, 1, 1}), 0.0);
  const Value both = concat({first, first + planar_conv(first, weights({3, 3, 8, 8}), kPadded3x3)}, 1);
  const Values nodes = optimized(x, planar_conv(both, weights({1, 1, 16, 3})), 1e-4);
  EXPECT_EQ(count(nodes, "transpose"), 2);
  EXPECT_EQ(count(nodes, "mul"), 0);
}

TEST(Optimize, KeepsUpsampledImagesChannelsLast) {
  const Value x = input(DType::F32, {1, 4, 5, 6});
  const Value small = dequantized(quantized(planar_conv(x, weights({1, 1, 4, 8})), 0.05, 128), 0.05, 128);
  const Value large = reshape(broadcast(reshape(small, {1, 8, 5, 1, 6, 1}), {1, 8, 5, 2, 6, 2}), {1, 8, 10, 12});
  Values upsampled = optimized(x, planar_conv(large, weights({1, 1, 8, 3})), 1e-4);
  std::erase_if(upsampled, [](const Value& node) {
    return !node->as<op::Reshape>() || !node->inputs[0]->as<op::Broadcast>() || node->known;
  });
  ASSERT_EQ(upsampled.size(), 1);
  EXPECT_EQ(upsampled[0]->shape, (Shape{1, 10, 12, 8}));
}

TEST(Optimize, MultipliesIntegersWhereScalesRepeatAcrossMergedAxes) {
  const Value x = input(DType::U8, {5, 6});
  const Value bytes = constant(random_tensor(DType::I8, {6, 4, 3}, -99, 99));
  const Value scales = constant(random_tensor(DType::F32, {3}, 0.01, 0.02));
  const Value w =
      reshape(take(map(Fn::Dequantize, {bytes, scales, scalar(DType::I8, 0)}), 3.0 - iota({4}, 0), 1), {6, 12});
  const Values nodes = optimized(x, matmul(dequantized(x, 0.05, 128), w), 1e-4);
  EXPECT_TRUE(std::ranges::any_of(
      nodes, [](const Value& node) { return node->as<op::MatMul>() && node->dtype == DType::I32; }));
}

TEST(Optimize, StopsComputingChannelsThatNothingReads) {
  const auto bytes = [](const Ints& sizes) { return constant(random_tensor(DType::I8, sizes, -3, 4)); };
  const auto activated = [&](const Value& sums) {
    return cast(clamp(sums + cast(bytes({32}), DType::I32), 0, 99), DType::U8);
  };
  const Value x = input(DType::U8, {1, 4, 4, 3});
  const Value wide =
      activated(conv(activated(conv(x, bytes({1, 1, 3, 32}), {}, 1)), bytes({3, 3, 1, 32}), kPadded3x3, 32));
  const Value is_live = equal(map(Fn::Rem, {iota({32, 1}, 0), scalar(DType::I64, 3)}), 1.0);
  const Value y =
      conv(wide, select(is_live, bytes({1, 1, 32, 5}), 2.0), {}, 1, {scalar(DType::U8, 9), scalar(DType::I8, 2)});
  const auto widest = [](const Values& nodes) {
    int64_t channels = 0;
    for (const Value& node : nodes) channels = std::max(channels, node->as<op::Conv>() ? node->dim(-1).value() : 0);
    return channels;
  };
  EXPECT_EQ(widest(optimized(x, y, 0)), 16);
  EXPECT_EQ(widest(optimized(x, y + reduce(cast(wide, DType::I32), Combine::Sum, {3}), 0)), 32);
}

TEST(Optimize, FoldsPaddingIntoWindows) {
  const Value x = input(DType::F32, {1, 5, 6, 2});
  const Value padded = pad(pad(x, 1, 1, 2, scalar(DType::F32, 0)), 2, 0, 1, scalar(DType::F32, 0));
  EXPECT_EQ(count(optimized(x, conv(padded, weights({3, 3, 2, 2}), {.size = {3, 3}}, 1), 1e-5), "concat"), 0);
  // Zeros take part in a maximum, so they stay.
  EXPECT_EQ(count(optimized(x, pool(padded, {.size = {3, 3}}, Combine::Max), 0), "concat"), 2);
}

TEST(Optimize, QuantisedResidualsUseIntegerProductsAndKeepBothBranches) {
  const Value x = input(DType::U8, {1, 4, 4, 8});
  const Value w = dequantized(constant(random_tensor(DType::I8, {1, 1, 8, 8}, -127, 127)), 0.004, 0);
  const Value skip = dequantized(x, 0.01, 128);
  const Value branch = dequantized(quantized(conv(skip, w, {}, 1), 0.02, 100), 0.02, 100);
  const Values nodes = optimized(x, quantized(skip + branch, 0.03, 120), 1);
  const auto product = std::ranges::find_if(nodes, [](const Value& node) { return node->as<op::Conv>() != nullptr; });
  ASSERT_NE(product, nodes.end());
  EXPECT_EQ((*product)->dtype, DType::I32);
  EXPECT_EQ(std::ranges::count(nodes, DType::U8, &Node::dtype), 2) << "only the input and the output are 8-bit";
}

TEST(Optimize, KeepsTheMaximumOfAnEmptyWindowAtMinusInfinity) {
  const Value x = input(DType::U8, {1, 3, 2, 4});
  const Window window{.size = {1, 2}, .dilation = {1, 3}, .pad_before = {0, 1}, .pad_after = {0, 1}};
  const Value y = quantized(pool(dequantized(x, 0.05, 10), window, Combine::Max), 0.05, 200);
  EXPECT_EQ(count(optimized(x, y, 0), "pool"), 1);
}

TEST(Optimize, TabulatesFunctionsOfOneByte) {
  const Value x = input(DType::U8, {1000});
  const Value real = dequantized(x, 0.05, 128);
  const Values nodes = optimized(x, quantized(real * map(Fn::Sigmoid, {real}), 0.03, 10), 0);
  EXPECT_EQ(nodes.size(), 2);
  EXPECT_EQ(count(nodes, "lookup"), 1);
}

TEST(Optimize, LeavesExactDivisionAlone) {
  const Value x = input(DType::U8, {1000});
  EXPECT_EQ(count(optimized(x, map(Fn::Floor, {cast(x, DType::F32) / 41.0}), 0), "div"), 1);
}

}  // namespace
}  // namespace ingot::testing
