#include "kernels/soft_float.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace ingot::kernels::soft {
namespace {

template <class Float>
class SoftFloat : public testing::Test {
 protected:
  using Bits = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
  using Limits = std::numeric_limits<Float>;

  // The corners, any bits at all, and short fractions of like size, whose results are often ties.
  static std::vector<Float> samples() {
    std::vector<Float> values{
        0, 1, 3, Limits::min(), Limits::denorm_min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
    std::mt19937_64 random(1);
    for (int index = 0; index < 60; ++index) {
      values.push_back(std::bit_cast<Float>(static_cast<Bits>(random() >> (index % 12))));
      values.push_back(std::ldexp(static_cast<Float>(random() >> (index % 64)), index % 64 - 64));
      values.push_back(std::ldexp(static_cast<Float>(random() % 8), -index));
    }
    for (size_t index = values.size(); index-- > 0;) values.push_back(-values[index]);
    return values;
  }

  static Real real(Float x) { return unpack(std::bit_cast<Bits>(x)); }
  static bool gives(const Real& found, Float expected) {
    return std::isnan(expected) ? found.is_nan() : pack<Bits>(found) == std::bit_cast<Bits>(expected);
  }
};

using Widths = testing::Types<float, double>;
TYPED_TEST_SUITE(SoftFloat, Widths);

TYPED_TEST(SoftFloat, ComputesAsTheHostDoes) {
  using Bits = TestFixture::Bits;
  const auto values = this->samples();
  for (const TypeParam a : values) {
    ASSERT_TRUE(this->gives(square_root(this->real(a), kWorkingBits<Bits>), std::sqrt(a))) << a;
    for (const TypeParam b : values) {
      ASSERT_TRUE(this->gives(add(this->real(a), this->real(b)), a + b)) << a << " + " << b;
      ASSERT_TRUE(this->gives(multiply(this->real(a), this->real(b)), a * b)) << a << " * " << b;
      ASSERT_TRUE(this->gives(divide(this->real(a), this->real(b), kWorkingBits<Bits>), a / b)) << a << " / " << b;
      const Order order = a < b ? Order::Less : a == b ? Order::Equal : a > b ? Order::Greater : Order::Unordered;
      ASSERT_EQ(compare(std::bit_cast<Bits>(a), std::bit_cast<Bits>(b)), order) << a << " and " << b;
    }
  }
}

TYPED_TEST(SoftFloat, ConvertsAsTheHostDoes) {
  for (const TypeParam x : this->samples()) {
    const double wider = std::nextafter(static_cast<double>(x), 1);
    ASSERT_TRUE(this->gives(unpack(std::bit_cast<uint64_t>(wider)), static_cast<TypeParam>(wider))) << wider;
    const auto integer = std::bit_cast<int64_t>(wider);
    ASSERT_TRUE(this->gives(from_integer(integer), static_cast<TypeParam>(integer))) << integer;
    if (std::abs(x) < 0x1p63) ASSERT_EQ(static_cast<int64_t>(to_integer(this->real(x))), static_cast<int64_t>(x)) << x;
  }
}

}  // namespace
}  // namespace ingot::kernels::soft
