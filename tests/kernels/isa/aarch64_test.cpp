#include <gtest/gtest.h>

#include <algorithm>

#include "codegen/compile.h"
#include "device/executable.h"
#include "graph/build.h"
#include "session/values.h"
#include "tests/kernels/isa/products.h"

namespace ingot {
namespace {

void expect_right(const ProductCase& product, const std::string& cpu) {
  const Device device("qemu:aarch64:" + cpu, {.threads = 2});
  const Blob file = compile(product.graph, find_target(device.attributes().target));
  const Executable executable(device, Binary::open(file, product.name));
  for (const std::vector<Tensor>& inputs : product.trials) {
    EXPECT_TRUE(are_right(executable.run(inputs), product.graph, inputs)) << product.name << " on " << cpu;
  }
}

TEST(AArch64, PicksTheTilesThatTheProcessorHas) {
  const auto isa_of = [](const std::string& cpu) {
    return find_target(Device("qemu:aarch64:" + cpu).attributes().target).isa->name;
  };
  EXPECT_EQ(isa_of("cortex-a53"), "neon");
  EXPECT_EQ(isa_of("cortex-a76"), "dotprod");
  EXPECT_EQ(isa_of("max"), "i8mm");
}

TEST(AArch64, MultipliesAtEveryEdge) {
  for (const char* cpu : {"cortex-a53", "cortex-a76", "max"}) {
    for (const ProductCase& product : dense_products(DType::I8, DType::I8)) expect_right(product, cpu);
  }
  for (const ProductCase& product : dense_products(DType::F32, DType::F32)) expect_right(product, "cortex-a53");
}

// Each pair of the values, as two vectors.
std::vector<Tensor> all_pairs(DType type, const Ints& firsts, const Ints& seconds) {
  Ints a;
  Ints b;
  for (const int64_t first : firsts) {
    a.insert(a.end(), seconds.size(), first);
    b.insert(b.end(), seconds.begin(), seconds.end());
  }
  return {Tensor::of(type, {std::ssize(a)}, a), Tensor::of(type, {std::ssize(b)}, b)};
}

TEST(AArch64, RoundsAndSaturatesAsTheEvaluatorDoes) {
  ProductCase all{"element-wise", {}, {{}}};
  const auto given = [&](const Tensor& tensor) {
    all.trials[0].push_back(tensor);
    const std::string name = std::to_string(all.trials[0].size());
    return all.graph.inputs.emplace_back(name, input(tensor.dtype(), to_shape(tensor.sizes()))).value;
  };
  const auto check = [&](const Value& y) { all.graph.outputs.push_back({std::to_string(y->serial), y}); };

  for (const DType type : {DType::I16, DType::I32}) {
    const auto top = static_cast<int64_t>(highest_of(type));
    const Ints edges = {-top - 1, -top, -top / 2 - 1, -6, -3, -2, -1, 0, 1, 2, 3, 6, top / 2 + 1, top};
    const auto factors = all_pairs(type, edges, edges);
    check(binary(Fn::MulHigh, given(factors[0]), given(factors[1])));
    const auto shifted = all_pairs(type, edges, {0, 1, 2, 8 * size_of(type) - 1});
    check(binary(Fn::RoundingShift, given(shifted[0]), given(shifted[1])));
  }
  const auto scaled = all_pairs(DType::I32, {INT32_MIN, -1026, -10, -6, -2, 0, 2, 6, 10, 1026, INT32_MAX}, {1, 2, 31});
  for (const double low : {-128, 5}) {
    check(cast(clamp(binary(Fn::RoundingShift, given(scaled[0]), constant(scaled[1])) + 5, low, 100), DType::I8));
  }
  const std::vector<float> reals = {-1e9, -70000, -32768.5, -131.5, -2.5, -1.5, -0.5, 0.5, 1.5, 124.5, 252.5, 4e4, 1e9};
  const Value x = given(Tensor::of(DType::F32, {std::ssize(reals)}, reals));
  for (const DType type : {DType::I8, DType::U8, DType::I16, DType::U16}) {
    check(map(Fn::Quantize, {x, scalar(DType::F32, 1), scalar(type, 3)}));
  }
  check(lookup(given(random_tensor(DType::I8, {2053}, 1)), random_tensor(DType::U8, {256}, 2)));
  expect_right(all, "cortex-a53");
}

}  // namespace
}  // namespace ingot
