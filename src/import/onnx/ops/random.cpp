// Operators that draw random numbers.
#include "import/lower/random.h"

#include <bit>

#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

using namespace lower;

constexpr std::string_view kLimits = "Draws its own numbers, not ONNX Runtime's";

std::optional<uint32_t> seed_of(const Call& c) {
  return c.has("seed") ? std::optional(std::bit_cast<uint32_t>(static_cast<float>(c.real("seed")))) : std::nullopt;
}

// The result is like the input, if there is one.
Shape shape_of(const Call& c) { return c.has(0) ? c[0]->shape : to_shape(c.ints("shape")); }
Item typed(const Call& c, const Value& x) {
  return Item::converted(x, c.dtype("dtype", c.has(0) ? c.type(0) : DType::F32));
}

Item uniform(const Call& c) {
  const double low = c.real("low", 0);
  return typed(c, random_uniform(c.context().graph(), shape_of(c), seed_of(c)) * (c.real("high", 1) - low) + low);
}

Item normal(const Call& c) {
  return typed(c, random_normal(c.context().graph(), shape_of(c), seed_of(c)) * c.real("scale", 1) + c.real("mean", 0));
}

Item bernoulli(const Call& c) {
  return typed(c, less(cast(random_uniform(c.context().graph(), c[0]->shape, seed_of(c)), c[0]->dtype), c[0]));
}

Item multinomial(const Call& c) {
  return Item::converted(random_classes(c.context().graph(), c[0], c.integer("sample_size", 1), seed_of(c)),
                         c.dtype("dtype", DType::I32));
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", bernoulli, kLimits},   {"Multinomial", multinomial, kLimits},
      {"RandomNormal", normal, kLimits},   {"RandomNormalLike", normal, kLimits},
      {"RandomUniform", uniform, kLimits}, {"RandomUniformLike", uniform, kLimits},
  };
}

}  // namespace ingot::onnx
