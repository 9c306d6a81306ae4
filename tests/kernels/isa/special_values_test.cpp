// Every float32 function on NaN, infinities, zeros and huge values, on every target. Back ends rewrite comparisons
// with constants, and some of their rewrites do not hold for NaN.
#include <gtest/gtest.h>

#include <cmath>

#include "codegen/compile.h"
#include "device/executable.h"
#include "graph/build.h"
#include "graph/evaluate.h"
#include "import/lower/math.h"

namespace ingot {
namespace {

using enum DType;
using enum Fn;

const std::vector<float> kValues = {NAN,   INFINITY, -INFINITY, 0,  -0.0F, 1,    -1,    0.5F,
                                    -2.5F, 3,        1e-30F,    70, -70,   3e9F, 3e38F, -3e38F};
const int64_t kCount = std::ssize(kValues);

// Inputs a and b are [kCount, kCount], and hold every pair of kValues.
Graph build_graph() {
  const Value a = input(F32, {kCount, kCount});
  const Value b = input(F32, {kCount, kCount});
  Graph graph{.inputs = {{"a", a}, {"b", b}}};
  const auto add_output = [&](const std::string& name, const Value& value) { graph.outputs.push_back({name, value}); };
  for (const Fn function : {Floor, Ceil, Round, Sqrt, Exp, Log, Sin, Cos, Atan, Tanh, Sigmoid, Erf}) {
    add_output(std::string(name_of(function)), map(function, {b}));
  }
  const std::pair<const char*, Value> operands[] = {
      {"tensor", a}, {"column", slice(a, 1, 0, 1)}, {"0", scalar(F32, 0)}, {"0.3", scalar(F32, 0.3)}};
  for (const auto& [name, operand] : operands) {
    for (const Fn function : {Min, Max, Less, LessEqual, Equal}) {
      add_output(fmt::format("{}(b, {})", name_of(function), name), binary(function, b, operand));
      add_output(fmt::format("{}({}, b)", name_of(function), name), binary(function, operand, b));
    }
    add_output(fmt::format("select by {}", name), select(less(b, operand), operand, b));
  }
  for (const Fn function : {Div, Rem, Pow}) add_output(std::string(name_of(function)), binary(function, a, b));
  for (const DType dtype : {Bool, I8, U16, I32, U32, I64})
    add_output(fmt::format("cast to {}", name_of(dtype)), cast(b, dtype));
  add_output("is NaN", equal(b, b));
  add_output("quantize", map(Quantize, {b, scalar(F32, 0.3), scalar(I8, 5)}));
  const Value rows = concat({a, slice(a, 1, 0, 1) * 0 + 1, a, a}, 1);
  for (const Combine combine : {Combine::Min, Combine::Max, Combine::Sum}) {
    add_output(fmt::format("{} of rows", name_of(combine)), reduce(rows, combine, {1}));
    add_output(fmt::format("{} of columns", name_of(combine)), reduce(concat({b, b, b}, 0), combine, {0}));
  }
  add_output("softmax", lower::softmax(a, {1}));
  add_output("argmax", lower::arg_extreme(concat({a, b * 0 + a}, 1), Combine::Max, 1));
  add_output("argsort", argsort(b, kCount, true));
  return graph;
}

class SpecialValues : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(SpecialValues, GoWhereFloat32PutsThem) {
  const auto [target, device] = GetParam();
  const Graph graph = build_graph();
  const Value columns = broadcast(constant(Tensor::of(F32, {kCount}, kValues)), {kCount, kCount});
  const std::vector inputs{constant_of(transpose(columns, {1, 0})).value(), constant_of(columns).value()};
  const std::vector<Tensor> expected_outputs = evaluate(graph, inputs);
  const std::vector<Tensor> outputs =
      Executable(Device(device), Binary::open(compile(graph, find_target(target)), target)).run(inputs);
  for (size_t output = 0; output < outputs.size(); ++output) {
    const auto actual = outputs[output].to_vector<double>();
    const auto expected = expected_outputs[output].to_vector<double>();
    const double tolerance = is_float(outputs[output].dtype()) ? 2e-6 : 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
      if (std::isfinite(expected[i]) && std::abs(actual[i] - expected[i]) <= tolerance * std::abs(expected[i]) + 1e-37)
        continue;
      ADD_FAILURE() << graph.outputs[output].name << ", element " << i << ": expected " << expected[i] << ", actual "
                    << actual[i];
      break;
    }
  }
}

TEST_P(SpecialValues, IncludeTheLastLaneOfARangedRow) {
  const auto [target, device] = GetParam();
  Graph graph;
  const Dim length = graph.new_extent(1, 40);
  const Value x = input(I8, {length});
  graph.inputs = {{"x", x}};
  const Value positions = cast(iota({16}, 0), U8);
  const Value limit = bitcast(slice(x, 0, 0, 1), U8);
  const Value parities = map(Rem, {cast(x, I32), scalar(I32, 2)});
  for (const Value& y : {reduce(x, Combine::Max, {0}), reduce(cast(x, I32), Combine::Sum, {0}),
                         reduce(cast(x, F32), Combine::Sum, {0}), less_equal(positions, limit), less(limit, positions),
                         scatter(full(F32, {2}, 0), cast(x, F32), {op::kIndexed}, {parities}, Combine::Max)}) {
    graph.outputs.push_back({fmt::format("y{}", graph.outputs.size()), y});
  }
  const Executable network(Device(device), Binary::open(compile(graph, find_target(target)), target));
  for (const int64_t size : {1, 3, 16, 17, 39}) {
    const std::vector inputs{constant_of(cast(iota({size}, 0) + 3, I8)).value()};
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    const std::vector<Tensor> actual = network.run(inputs);
    for (size_t output = 0; output < actual.size(); ++output) {
      EXPECT_EQ(actual[output].to_vector<int>(), expected[output].to_vector<int>())
          << "output " << output << " of " << size << " elements";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , SpecialValues,
    testing::Values(std::pair{"native", "cpu"}, std::pair{"generic", "cpu"}, std::pair{"cortex-a53", "qemu:aarch64"},
                    std::pair{"hexagonv66", "qemu:hexagon"}, std::pair{"cortex-m0", "qemu:cortex-m4"},
                    std::pair{"cortex-m4", "qemu:cortex-m4"}, std::pair{"cortex-m55", "qemu:cortex-m55"}));

}  // namespace
}  // namespace ingot
