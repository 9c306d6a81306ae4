#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

Items listed(const Value& value) { return items_of({value}); }
Items listed(const Values& values) { return items_of(values); }
Items listed(const Item& item) { return {item}; }
Items listed(Items items) { return items; }

}  // namespace

Items Operator::operator()(const Call& call) const {
  Items results = std::visit([&](auto lowering) { return listed(lowering(call)); }, lower);
  for (Item& result : results) {
    for (const Item& input : call.items()) {
      if (!result.type && result.value && input.value && input.value->dtype == result.value->dtype) {
        result.type = input.type;
      }
    }
  }
  return results;
}

const std::map<std::string_view, Operator>& operator_table() {
  static const auto table = [] {
    std::map<std::string_view, Operator> rows;
    for (const auto family : {attention_operators,
                              control_operators,
                              convolution_operators,
                              elementwise_operators,
                              indexing_operators,
                              linear_operators,
                              microsoft_attention_operators,
                              microsoft_fused_operators,
                              microsoft_quantized_operators,
                              normalization_operators,
                              quantization_operators,
                              random_operators,
                              recurrent_operators,
                              reduction_operators,
                              sampling_operators,
                              selection_operators,
                              sequence_operators,
                              shape_operators,
                              signal_operators,
                              get_ml_feature_operators,
                              get_ml_linear_operators,
                              get_ml_tree_operators,
                              get_microsoft_nchwc_operators}) {
      for (const Operator& row : family()) ensure(rows.emplace(row.name, row).second, "an operator has one row");
    }
    return rows;
  }();
  return table;
}

Value lower_as(std::string_view name, const Call& call) { return operator_table().at(name)(call).at(0).value; }

}  // namespace ingot::onnx
