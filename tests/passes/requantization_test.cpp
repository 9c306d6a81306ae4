// Fixed-point requantisation against the specification's arithmetic, and its lowerings against each other.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "passes/passes.h"

namespace ingot {
namespace {

using enum DType;

Value dequantize(const Value& q, double scale, double zero_point) {
  return map(Fn::Dequantize, {q, scalar(F32, scale), scalar(q->dtype, zero_point)});
}

Value quantize(const Value& x, double scale, double zero_point, DType dtype = U8) {
  return map(Fn::Quantize, {x, scalar(F32, scale), scalar(dtype, zero_point)});
}

bool has_function(const Graph& graph, Fn function) {
  return std::ranges::any_of(nodes_of(graph.roots()), [&](const Value& node) { return node->is(function); });
}

class Requantization : public ::testing::Test {
 protected:
  Value add_input(const Tensor& data) {
    inputs_.push_back(data);
    return graph_.inputs.emplace_back(Port{"", input(data.dtype(), to_shape(data.sizes()))}).value;
  }

  Tensor draw_integers(DType dtype, const Ints& sizes) {
    Tensor data(dtype, sizes);
    std::ranges::generate(data.bytes(), [&] { return static_cast<std::byte>(random_()); });
    return data;
  }

  double draw_log_uniform(double low, double high) { return low * std::pow(high / low, random_() * 0x1p-32); }

  // Two inputs that hold every pair of bytes.
  std::pair<Value, Value> add_byte_pairs() {
    const auto add_axis = [&](int axis) { return add_input(constant_of(cast(iota({256, 256}, axis), U8)).value()); };
    return {add_axis(0), add_axis(1)};
  }

  // Checks that the integer and the FMA lowering agree, and returns their result.
  std::vector<int> run_lowerings(const Value& y) {
    graph_.outputs = {{"y", y}};
    const Graph integer_graph = optimize(graph_);
    EXPECT_FALSE(has_function(integer_graph, Fn::Quantize));
    const std::vector<int> result = evaluate(integer_graph, inputs_)[0].to_vector<int>();
    const Graph float_graph = optimize(graph_, {.has_fma = true});
    fma_graph_count_ += has_function(float_graph, Fn::MulAdd);
    EXPECT_EQ(evaluate(float_graph, inputs_)[0].to_vector<int>(), result);
    return result;
  }

  // Checks that y is within 1 LSB of the float64 evaluator, and returns the fraction of elements that differ.
  double compute_mismatch_rate(const Value& y) {
    const std::vector<int> actual = run_lowerings(y);
    const std::vector<int> expected = evaluate(graph_, inputs_, {.float64 = true})[0].to_vector<int>();
    double mismatch_count = 0;
    for (size_t index = 0; index < actual.size(); ++index) {
      EXPECT_NEAR(actual[index], expected[index], 1);
      mismatch_count += actual[index] != expected[index];
    }
    return mismatch_count / static_cast<double>(actual.size());
  }

  std::mt19937 random_;  // NOLINT(cert-msc51-cpp): seeded
  Graph graph_;
  std::vector<Tensor> inputs_;
  int fma_graph_count_ = 0;
};

TEST_F(Requantization, CombinesEveryPairOfBytes) {
  const auto [a, b] = add_byte_pairs();
  for (int trial = 0; trial < 24; ++trial) {
    const Value x = dequantize(a, draw_log_uniform(0.01, 0.1), random_() % 256);
    const Value y = dequantize(b, draw_log_uniform(0.01, 0.1), random_() % 256);
    const Value results[] = {x + y, clamp(x - y + 0.37, 0, 6), x * y * 0.3, maximum(x, 0) - minimum(y * -0.5, x)};
    const Value quantized =
        quantize(results[trial % 4], draw_log_uniform(0.03, 0.2), random_() % 128, trial % 3 ? U8 : I8);
    EXPECT_LT(compute_mismatch_rate(quantized), 1e-3) << "trial " << trial;
  }
  EXPECT_EQ(fma_graph_count_, 24);
}

TEST_F(Requantization, RoundsTiesToEven) {
  const auto [a, b] = add_byte_pairs();
  for (const auto& [scale, divisor] : {std::pair{0.125, 2}, {0.1, 2}, {0.125, 6}, {0.05, 10}, {0.02, 14}}) {
    const Value sum = dequantize(a, scale, 128) + dequantize(b, scale, 100);
    const std::vector<int> actual = run_lowerings(quantize(sum / divisor, scale, 3, I8));
    for (int index = 0; index < 256 * 256; ++index) {
      const int integer_sum = index / 256 - 128 + index % 256 - 100;
      ASSERT_EQ(actual[index], std::min(std::rint(1.0 * integer_sum / divisor) + 3, 127.0))
          << scale << " / " << divisor;
    }
  }
}

TEST_F(Requantization, RoundsTiesOfAveragesAndAccumulatorsToEven) {
  const Tensor data = draw_integers(U8, {1, 60, 60, 4});
  const Value x = add_input(data);
  const Window window{.size = {2, 5}};
  const Value sums = pool(cast(constant(data), F64) - 128, window, Combine::Sum);
  const std::vector<int> expected = constant_of(map(Fn::Round, {sums / 10}) + 128).value().to_vector<int>();
  const Value real = dequantize(x, 0.0173, 128);
  EXPECT_EQ(run_lowerings(quantize(pool(real, window, Combine::Sum) / 10, 0.0173, 128)), expected);
  const Value tenths = dequantize(full(I8, {2, 5, 1, 4}, 1), 0.1, 0);
  EXPECT_EQ(run_lowerings(quantize(conv(real, tenths, window, 4), 0.0173, 128)), expected);
}

TEST_F(Requantization, ScalesAccumulatorsOfAnyMagnitude) {
  const Value x = dequantize(add_input(draw_integers(U8, {300, 96})), 0.02, 120);
  for (int trial = 0; trial < 40; ++trial) {
    const Tensor scales(F32, {32});
    const Tensor biases(F32, {32});
    for (int channel = 0; channel < 32; ++channel) {
      // Later trials add dead channels, which have tiny scales, and channels that always saturate.
      const float scale = scales.elements<float>()[channel] =
          trial < 20 ? draw_log_uniform(3e-4, 3e-3) : draw_log_uniform(1e-12, 10);
      biases.elements<float>()[channel] =
          trial < 20 ? scale * 0.02F * static_cast<float>(random_() % 9999) : draw_log_uniform(0.01, 5);
    }
    const Value weights = map(Fn::Dequantize, {constant(draw_integers(I8, {96, 32})), constant(scales), scalar(I8, 0)});
    const Value sums = matmul(x, weights) + constant(biases);
    const Value results[] = {sums, clamp(sums, 0, 6), select(less(sums, 0), sums * 0.1, sums)};
    EXPECT_LT(compute_mismatch_rate(quantize(results[trial % 3], draw_log_uniform(0.02, 0.1), 77)), 2e-3)
        << "trial " << trial;
  }
  EXPECT_GE(fma_graph_count_, 20);
}

TEST_F(Requantization, MultipliesSixteenBitOperandsWithoutOverflow) {
  const Value x = dequantize(add_input(Tensor::of(U16, {2, 700}, std::vector{65535})), 1e-4, 300);
  for (const DType dtype : {I8, I16}) {
    const Value weights = dequantize(full(dtype, {700, 3}, lowest_of(dtype)), 1 / lowest_of(dtype), 5);
    graph_.outputs = {{"y", matmul(x, weights)}};
    const Graph optimized = optimize(graph_);
    for (const Value& node : nodes_of(optimized.roots())) EXPECT_FALSE(node->as<op::MatMul>() && is_float(node->dtype));
    const double expected = 700 * 6.5235 * (1 - 5 / lowest_of(dtype));
    EXPECT_NEAR(evaluate(optimized, inputs_)[0].to_vector<double>()[0], expected, 1e-6 * expected);
  }
}

TEST_F(Requantization, QuantizesInputsAsFloat32DivisionDoes) {
  for (int trial = 0; trial < 200; ++trial) {
    const auto scale = static_cast<float>(trial < 10 ? std::ldexp(1, trial - 8) : draw_log_uniform(1e-20, 1e20));
    std::vector<float> elements = {0, -0.0F, 1e-45F, NAN, -NAN, INFINITY, -INFINITY, 3e38F, -3e38F};
    for (int halves = -530; halves < 530; ++halves) {
      float x = static_cast<float>(halves) / 2 * scale;
      for (int ulp = 0; ulp < 3; ++ulp) x = std::nextafter(x, -INFINITY);
      for (int ulp = 0; ulp < 7; ++ulp, x = std::nextafter(x, INFINITY)) elements.push_back(x);
    }
    const std::vector inputs{Tensor::of(F32, {std::ssize(elements)}, elements)};
    const Value x = input(F32, {std::ssize(elements)});
    const Graph graph{.inputs = {{"x", x}}, .outputs = {{"y", quantize(x, scale, trial % 2 * 255)}}};
    const Graph lowered = lower_input_quantization(graph);
    ASSERT_FALSE(has_function(lowered, Fn::Quantize));
    ASSERT_EQ(evaluate(lowered, inputs)[0].to_vector<int>(), evaluate(graph, inputs)[0].to_vector<int>()) << scale;
  }
}

}  // namespace
}  // namespace ingot
