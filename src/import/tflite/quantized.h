// Tensors with their quantisation, and the steps between integers and the numbers that they stand for.
#pragma once

#include <functional>

#include "import/tflite/blockwise.h"
#include "import/tflite/fixed_point.h"
#include "import/tflite/model_file.h"

namespace ingot::tfl {

// A tensor's type as the file declares it.
struct Encoding {
  explicit Encoding(const TensorInfo& tensor);
  explicit Encoding(DType dtype) : dtype(dtype) {}
  Encoding(DType dtype, float scale, int32_t zero) : dtype(dtype), scales{scale}, zeros{zero} {}

  bool is_quantized() const { return !scales.empty() || is_blockwise; }
  // Wider integers with a scale are biases, or the operands of a few operators.
  bool is_narrow_quantized() const { return is_quantized() && size_of(dtype) <= 2; }
  bool is_per_tensor() const { return scales.size() == 1; }
  bool has_zero_point() const;
  bool is_per_channel() const { return scales.size() > 1; }
  // Both refuse a tensor that has not exactly one.
  float scale() const;
  int32_t zero() const;
  // The range of the stored integers.
  double get_min() const;
  double get_max() const;
  bool operator==(const Encoding&) const = default;

  DType dtype;
  int bit_count = 8 * size_of(dtype);
  bool is_blockwise = false;  // Then `scales` is empty, and Encoded::blocks holds the parameters.
  std::vector<float> scales;  // One, or one for each place along `axis`. Only integers have any.
  Ints zeros;                 // As many as scales.
  int axis = 0;
};

struct Encoded : Encoding {
  Encoded(Encoding encoding, Value value) : Encoding(std::move(encoding)), value(std::move(value)) {}

  // In I32, with the zero point taken off.
  Value centered() const;
  // In F32. Floats of any width are only converted.
  Value real() const;
  // The parameters of any quantised tensor, as those of blocks.
  BlockParameters get_block_parameters() const;

  Value value;
  std::optional<BlockParameters> blocks;
};

// Whether converting from `a` to `b`, both quantised, would leave every integer unchanged.
bool are_equivalent(const Encoding& a, const Encoding& b);
// Whether an output has the `fixed` parameters that a kernel such as SOFTMAX always produces.
bool is_fixed_encoding(const Encoding& declared, const Encoding& fixed);
// Returns a tensor that holds the real number 0.
Value make_zeros(const Encoding& encoding, const Shape& shape);
// Converts the F32 `real` to any type. Quantisation rounds ties away from zero.
Value encode_real(const Value& real, const Encoding& to);
// Returns `x` with the parameters of `to` if both are quantised 8- or 16-bit tensors; else unchanged.
Value requantize(const Encoded& x, const Encoding& to);

// a * b / c for scales, in float64.
inline Multiplier scale_ratio(double a, double b, double c) { return Multiplier(a * b / c); }
inline Multiplier scale_ratio(double a, double c) { return Multiplier(a / c); }

// A fused activation on numbers that are not quantised.
Value activate(const Value& x, Activation activation);
// Cuts x to the range of `to` and of the activation.
Value limit(const Value& x, const Encoding& to, Activation activation);
// From an I32 in units of the scale: adds the zero point, limits and narrows.
Value encode(const Value& steps, const Encoding& to, Activation activation = Activation::NONE);
// Encodes an I32 `sum` of up to `term_count` centred elements of `from`, rounding as Micro's ADD_N and CUMSUM do.
Value rescale_sum(const Value& sum, int64_t term_count, const Encoding& from, const Encoding& to);
// A float to I32, with ties away from zero.
Value round_away(const Value& x);
// From a float in units of the scale.
Value round_and_encode(const Value& steps, const Encoding& to);

// Applies an element-wise function; an 8-bit operand goes through a table of its 256 results.
// Returns null if `function` does.
Value tabulated(const Encoded& x, const std::function<Value(const Encoded&)>& function);

// A real function of an 8- or 16-bit tensor, as TFLite samples it: 16-bit results are interpolated from 513 samples.
// Returns null for a 16-bit result with a zero point, for which TFLite defines no table.
Value sampled(const Encoded& x, const Encoding& to, const std::function<float(float)>& function);

// Between entries `position >> bits` and the next of an I32 table, scaled by 2^bits. The position is not negative.
Value interpolate(const Ints& table, DType stored, const Value& position, int bits);

}  // namespace ingot::tfl
