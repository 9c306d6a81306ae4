#include "import/tflite/ops/quantization_spec.h"

#include <flatbuffers/flexbuffers.h>

#include <cmath>

#include "import/lower/movement.h"

namespace ingot::tfl {
namespace {

// Rounds each block of 32 elements to 4-bit integers, with a scale that is a power of two.
Value round_activation_blocks(const Value& rows, float dilation) {
  constexpr int64_t kBlockSize = 32;
  constexpr int32_t kMantissaMask = (1 << 23) - 1;
  const int64_t k_size = rows->dim(1).value();
  if (k_size % kBlockSize != 0) fail("quant_spec needs a multiple of {} weights a unit, found {}", kBlockSize, k_size);
  const Value blocks = lower::split_axis(rows, 1, {k_size / kBlockSize, kBlockSize});
  const Value min_scales = reduce(lower::abs(blocks), Combine::Max, {2}) / (7 + dilation);
  const Value powers = bitcast(bit_and(bitcast(min_scales, DType::I32) + kMantissaMask, ~kMantissaMask), DType::F32);
  const Value scales = select(equal(min_scales, 0), 1, powers);
  return reshape(clamp(lower::round(blocks / scales), -8, 7) * scales, rows->shape);
}

}  // namespace

Value multiply_by_quantization_spec(const std::vector<uint8_t>& spec, const Value& rows, const Encoded& weights) {
  if (!flexbuffers::VerifyBuffer(spec.data(), spec.size())) fail("quant_spec is not a valid FlexBuffer");
  const flexbuffers::Map fields = flexbuffers::GetRoot(spec).AsMap();
  const std::string name = fields["spec"].AsString().str();
  const bool is_centered = name == "cint2_fp32_int4_e8m0_drq";  // Its weights lie halfway between the integers.
  if (!is_centered && name != "int2_fp32_int4_e8m0_drq") fail("the quant_spec '{}' is not supported", name);
  const float dilation = fields["act_dilation"].AsFloat();
  if (!fields["act_dilation"].IsNumeric() || !std::isfinite(dilation) || dilation < 0) {
    fail("the quant_spec '{}' needs a finite act_dilation of at least 0", name);
  }
  if (!weights.is_quantized()) fail("the quant_spec '{}' needs quantised weights", name);
  BlockParameters parameters = weights.get_block_parameters();
  if (is_centered) parameters.zero_points = parameters.zero_points - 0.5;
  return matmul(round_activation_blocks(rows, dilation),
                transpose(dequantize_blocks(weights.value, parameters), {1, 0}));
}

}  // namespace ingot::tfl
