// The table of ONNX operators. Each file in ops/ gives one family of rows.
#pragma once

#include "import/onnx/call.h"

namespace ingot::onnx {

// By domain: the newest version whose meanings the lowerings follow.
constexpr std::pair<std::string_view, int64_t> kNewestOpsets[] = {
    {"", 29}, {"ai.onnx.ml", 5}, {"ai.onnx.preview", 1}, {"com.microsoft", 1}};

struct Operator {
  // A lowering gives one tensor, several, or items where it decides their types.
  template <class Result>
  using Lowering = Result (*)(const Call&);

  Operator(std::string_view name, Lowering<Value> lower, std::string_view limits = "")
      : name(name), lower(lower), limits(limits) {}
  Operator(std::string_view name, Lowering<Values> lower, std::string_view limits = "")
      : name(name), lower(lower), limits(limits) {}
  Operator(std::string_view name, Lowering<Item> lower, std::string_view limits = "")
      : name(name), lower(lower), limits(limits) {}
  Operator(std::string_view name, Lowering<Items> lower, std::string_view limits = "")
      : name(name), lower(lower), limits(limits) {}

  Items operator()(const Call& call) const;

  std::string_view name;
  std::variant<Lowering<Value>, Lowering<Values>, Lowering<Item>, Lowering<Items>> lower;
  std::string_view limits;  // For the manual.
};
using Operators = std::vector<Operator>;

// By name.
const std::map<std::string_view, Operator>& operator_table();

// The first result of lowering `call` as the named operator.
Value lower_as(std::string_view name, const Call& call);

Operators attention_operators();
Operators control_operators();
Operators convolution_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators linear_operators();
Operators microsoft_attention_operators();
Operators microsoft_fused_operators();
Operators get_microsoft_nchwc_operators();
Operators microsoft_quantized_operators();
Operators get_ml_feature_operators();
Operators get_ml_linear_operators();
Operators get_ml_tree_operators();
Operators normalization_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators sampling_operators();
Operators selection_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();

}  // namespace ingot::onnx
