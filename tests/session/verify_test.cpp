#include "session/verify.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graph/build.h"
#include "graph/evaluate.h"
#include "session/measure.h"
#include "session/values.h"

namespace ingot {
namespace {

// Four layers, and a "compiler" that is the evaluator with one fault put in.
class Verify : public testing::Test {
 protected:
  Verify() {
    Value value = input(DType::F32, {4, 5});
    model_.graph.inputs = {{"x", value}};
    for (const char* name : {"first", "second", "third", "fourth"}) {
      const OriginScope layer(name);
      value = value * value + 0.25;
      model_.tensors.push_back({name, transpose(value, {1, 0})});
    }
    model_.graph.outputs = {{"fourth", value}};
  }

  // `change` falls on one element of a layer, in networks with at most `most_outputs` outputs.
  Verdict verify_with_fault(int layer, float change, size_t most_outputs = 100) const {
    return verify(model_, inputs_, [&](const Graph& graph, std::span<const Tensor> inputs) {
      const auto spoil = [&](const Value& value, Tensor& tensor) {
        const bool ends_layer = value->is(Fn::Add) && *value->origin == model_.tensors[layer].name;
        if (ends_layer && graph.outputs.size() <= most_outputs) tensor.elements<float>()[7] += change;
      };
      return evaluate(graph, inputs, {.observe = spoil});
    });
  }

  ImportedModel model_;
  std::vector<Tensor> inputs_ = {random_tensor(DType::F32, {4, 5}, 1)};
};

TEST_F(Verify, AcceptsRounding) {
  const Verdict verdict = verify_with_fault(1, 1e-6F);
  EXPECT_FALSE(verdict.difference);
  EXPECT_EQ(verdict.tensors_checked, 5);
}

TEST_F(Verify, NamesTheLayerAndCutsItOut) {
  for (const float change : {0.01F, NAN, INFINITY}) {
    const Difference difference = verify_with_fault(2, change).difference.value();
    EXPECT_EQ(difference.tensor, "third");
    EXPECT_FALSE(difference.only_when_fused);
    EXPECT_TRUE(difference.how.starts_with("element 7 ")) << difference.how;

    const Reproducer& reproducer = difference.reproducer;
    ASSERT_EQ(reproducer.graph.inputs.size(), 1);
    EXPECT_EQ(reproducer.graph.inputs[0].name, "second");
    EXPECT_EQ(to_reals(evaluate(reproducer.graph, reproducer.inputs, {.float64 = true})[0]),
              to_reals(reproducer.expected));
  }
}

TEST_F(Verify, FindsAFaultThatOnlyTheFusedNetworkHas) {
  for (const int layer : {0, 2, 3}) {
    const Difference difference = verify_with_fault(layer, 0.5F, 1).difference.value();
    EXPECT_EQ(difference.tensor, model_.tensors[layer].name);
    EXPECT_TRUE(difference.only_when_fused);
    EXPECT_EQ(difference.reproducer.graph.inputs.at(0).name, layer == 0 ? "x" : model_.tensors[layer - 2].name);
  }
}

TEST(VerifyIntegers, AllowsOneStepOnlyWhereFloatsWereRounded) {
  const Value x = input(DType::F32, {8});
  const Value rounded = cast(x * 20 + 50, DType::U8);
  const Value doubled = rounded + rounded;
  const ImportedModel model{{{{"x", x}}, {{"doubled", doubled}}}, {{"rounded", rounded}, {"doubled", doubled}}};
  const auto differs = [&](const Value& spoilt, int steps) {
    const auto spoil = [&](const Value& value, Tensor& tensor) {
      if (value == spoilt) tensor.elements<uint8_t>()[0] += steps;
    };
    const std::vector<Tensor> inputs = {random_tensor(DType::F32, {8}, 1)};
    const auto run = [&](const Graph& graph, auto given) { return evaluate(graph, given, {.observe = spoil}); };
    return verify(model, inputs, run).difference.has_value();
  };
  EXPECT_FALSE(differs(rounded, 1));
  EXPECT_TRUE(differs(rounded, 2));
  EXPECT_TRUE(differs(doubled, 1));
}

// y = quantize((a + b) / 2), in which half of the values are ties.
class VerifyQuantized : public testing::Test {
 protected:
  VerifyQuantized() {
    const auto dequantize = [](const Value& x) {
      return map(Fn::Dequantize, {x, scalar(DType::F32, 1), scalar(DType::I8, 0)});
    };
    const Value a = input(DType::I8, {kCount});
    const Value b = input(DType::I8, {kCount});
    y_ = map(Fn::Quantize, {dequantize(a) + dequantize(b), scalar(DType::F32, 2), scalar(DType::I8, 0)});
    const Value amplified = dequantize(y_) * 1000;
    model_ = {{{{"a", a}, {"b", b}}, {{"amplified", amplified}}}, {{"y", y_}}};
  }

  // `round` replaces the rounding of y in the layer-by-layer network, and `round_fused` in the others.
  using Rounding = std::function<double(double value, int64_t index)>;
  Verdict verify_rounding(const Rounding& round, const Rounding& round_fused) const {
    return verify(model_, inputs_, [&](const Graph& graph, std::span<const Tensor> inputs) {
      const auto replace = [&](const Value& value, Tensor& tensor) {
        for (int64_t i = 0; value->is(Fn::Quantize) && i < kCount; ++i) {
          const double mean = (inputs_[0].elements<int8_t>()[i] + inputs_[1].elements<int8_t>()[i]) / 2.0;
          tensor.elements<int8_t>()[i] = static_cast<int8_t>((graph.outputs.size() > 1 ? round : round_fused)(mean, i));
        }
      };
      return evaluate(graph, inputs, {.observe = replace});
    });
  }

  static constexpr int64_t kCount = 1000;
  ImportedModel model_;
  Value y_;
  std::vector<Tensor> inputs_ = {random_tensor(DType::I8, {kCount}, 1), random_tensor(DType::I8, {kCount}, 2)};
};

TEST_F(VerifyQuantized, DetectsBiasedTies) {
  const std::pair<Rounding, const char*> cases[] = {
      {[](double x, int64_t) { return std::floor(x + 0.5); }, "biased upward"},
      {[](double x, int64_t) { return std::floor(x); }, "biased downward"},
      {[](double x, int64_t) { return std::round(x); }, "biased away from zero"},
      {[](double x, int64_t) { return std::trunc(x); }, "biased toward zero"}};
  for (const auto& [round, expected] : cases) {
    const Difference difference = verify_rounding(round, round).difference.value();
    EXPECT_EQ(difference.tensor, "y");
    EXPECT_NE(difference.how.find(expected), std::string::npos) << difference.how;
  }
}

TEST_F(VerifyQuantized, AcceptsUnbiasedTiesAndTakesNoToleranceFromThem) {
  const Rounding alternate = [](double x, int64_t index) { return index % 2 == 0 ? std::floor(x) : std::ceil(x); };
  EXPECT_FALSE(verify_rounding(alternate, alternate).difference);

  // Without ties the reference is certain. One element is 1 LSB off layer by layer, and 3 LSB off when fused.
  inputs_[1] = inputs_[0];
  inputs_[0].elements<int8_t>()[0] = 0;
  const auto add_error = [](int error) {
    return [error](double x, int64_t index) { return x + (index == 0 ? error : 0); };
  };
  EXPECT_FALSE(verify_rounding(add_error(1), add_error(1)).difference);
  EXPECT_TRUE(verify_rounding(add_error(1), add_error(3)).difference.value().only_when_fused);
}

TEST(FloatDetours, LieBetweenQuantisedSteps) {
  using enum DType;
  std::vector<ProgramStep> steps;
  for (const DType type : {F32, U8, F32, I64, I8, F32}) steps.push_back({.dtype = type});
  EXPECT_EQ(find_float_detours(steps), (std::vector{false, false, true, false, false, false}));
  EXPECT_EQ(find_float_detours({{.dtype = F32}}), std::vector{false});
}

}  // namespace
}  // namespace ingot
