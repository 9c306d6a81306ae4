// Float32 accuracy on inputs that expose the order and the rounding of operations.
#include "compiled.h"
#include "import/lower/math.h"

namespace ingot::testing {
namespace {

using enum DType;

// Equal terms are the worst case for a sequential sum, since each addition rounds in the same direction.
double compute_constant_input_error(const Value& x, const Value& y) {
  return Compiled(x, y).error(Tensor::of(F32, static_sizes(x->shape), std::vector{0.1F}));
}

TEST(LongSums, KeepTheirAccuracyInReductions) {
  for (const auto& [shape, axis] : {std::pair{Shape{2, 400'000}, 1}, {{400'000, 3}, 0}, {{100'000, 24}, 0}}) {
    const Value x = input(F32, shape);
    EXPECT_LT(compute_constant_input_error(x, reduce(x, Combine::Sum, {axis})), 1e-6) << describe(shape);
  }
}

TEST(LongSums, KeepTheirAccuracyInScansAndPools) {
  const Value x = input(F32, {1, 1, 200'001, 1});
  EXPECT_LT(compute_constant_input_error(x, cumulate(reshape(x, {200'001}), Combine::Sum)), 1e-6);
  EXPECT_LT(compute_constant_input_error(x, pool(x, {.size = {1, 200'000}}, Combine::Sum)), 1e-6);
}

TEST(LongSums, KeepTheirAccuracyInMatMulAndConv) {
  const Value rows = input(F32, {9, 100'003});
  EXPECT_LT(compute_constant_input_error(rows, matmul(rows, full(F32, {100'003, 19}, 1)) + 5), 1e-5);
  EXPECT_LT(compute_constant_input_error(rows, matmul(rows, transpose(rows, {1, 0}))), 1e-5);
  const Value signal = input(F32, {1, 1, 50'002, 2});
  EXPECT_LT(
      compute_constant_input_error(signal, conv(signal, full(F32, {1, 50'000, 1, 2}, 1), {.size = {1, 50'000}}, 2)),
      1e-5);
}

TEST(LongSums, KeepTheirAccuracyInScatters) {
  const Value x = input(F32, {300'000});
  const Value segments = map(Fn::Rem, {iota({300'000}, 0), dim_value(2)});
  EXPECT_LT(compute_constant_input_error(x, scatter(full(F32, {2}, 0), x, {op::kIndexed}, {segments}, Combine::Sum)),
            1e-6);
}

TEST(LongSums, KeepInfinityAndNan) {
  const Value x = input(F32, {4, 9000});
  const Tensor data = random_tensor(F32, {4, 9000});
  data.elements<float>()[5] = INFINITY;
  data.elements<float>()[9005] = NAN;
  data.elements<float>()[18'005] = INFINITY;
  data.elements<float>()[26'000] = -INFINITY;
  for (const Value& y :
       {reduce(x, Combine::Sum, {1}), cumulate(x, Combine::Sum), matmul(x, random_weights({9000, 8}))}) {
    EXPECT_LT(Compiled(x, y).error(data), 1e-5);
  }
}

TEST(Contraction, RoundsAProductOnceForAllItsUses) {
  const Value x = input(F32, {50, 100});
  const Value scaled = x * 0.7;
  const Value same_product = reduce(x, Combine::Min, {1}) * 0.7;
  for (const Value& minimum : {reduce(scaled, Combine::Min, {1}), same_product}) {
    const std::vector<double> roots = Compiled(x, lower::sqrt(scaled - minimum)).run(random_tensor(F32, {50, 100}));
    EXPECT_EQ(std::ranges::count(roots, 0.0), 50);
    EXPECT_TRUE(std::ranges::all_of(roots, [](double root) { return root >= 0; }));
  }
}

TEST(Trigonometry, ReducesAnglesOfEveryMagnitude) {
  for (const DType dtype : {F32, F64}) {
    std::vector<double> angles;
    const Tensor significands = random_tensor(F64, {16}, -2, 2);
    for (int exponent = 0; exponent < (dtype == F32 ? 127 : 1023); ++exponent) {
      for (const double significand : significands.elements<double>())
        angles.push_back(std::ldexp(significand, exponent));
    }
    angles.insert(angles.end(), {INFINITY, NAN});
    const Value x = input(dtype, {std::ssize(angles)});
    const Compiled network(x, concat({map(Fn::Sin, {x}), map(Fn::Cos, {x})}, 0));
    EXPECT_LT(network.error(Tensor::of(dtype, {std::ssize(angles)}, angles)), dtype == F32 ? 2e-7 : 1e-15);
  }
}

}  // namespace
}  // namespace ingot::testing
