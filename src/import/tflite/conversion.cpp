#include "import/tflite/conversion.h"

#include <algorithm>
#include <sstream>

#include "import/lower/convert.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

// The 8- and 16-bit quantised tensors that an operator's lowering accepts.
enum class QuantizationSupport : uint8_t {
  None,          // The default, so that no operator can ignore a scale or a zero point.
  Copy,          // All must have equivalent parameters. It does no arithmetic, so 16-bit floats stay as stored too.
  SameEncoding,  // All must have equivalent parameters.
  PerTensor,     // Each has one scale and one zero point of its own.
  Any,           // The lowering checks the parameters itself.
  Stored,        // The same, and it also converts 16-bit floats itself.
};

QuantizationSupport get_quantization_support(const std::string& operator_name) {
  using enum QuantizationSupport;
  static const auto table = [] {
    constexpr std::pair<QuantizationSupport, const char*> kOperatorNames[] = {
        {Copy,
         "BATCH_TO_SPACE_ND BROADCAST_TO DEPTH_TO_SPACE DILATE DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL GATHER "
         "GATHER_ND HASHTABLE_LOOKUP MATRIX_DIAG MATRIX_SET_DIAG MIRROR_PAD ONE_HOT PACK PAD PADV2 RESHAPE "
         "RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 SELECT SELECT_V2 SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH "
         "SPARSE_TO_DENSE SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE UNPACK STABLEHLO_BROADCAST_IN_DIM "
         "STABLEHLO_CONCATENATE STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_GATHER STABLEHLO_PAD "
         "STABLEHLO_RESHAPE STABLEHLO_SELECT STABLEHLO_SLICE STABLEHLO_TRANSPOSE"},
        {SameEncoding,
         "ARG_MAX ARG_MIN AVERAGE_POOL_2D MAXIMUM MAX_POOL_2D MINIMUM REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR TOPK_V2 "
         "UNIQUE STABLEHLO_CLAMP STABLEHLO_MAXIMUM STABLEHLO_MINIMUM"},
        {PerTensor,
         "ABS ADD ADD_N CONCATENATION CUMSUM DIV ELU EQUAL EXP GELU GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION "
         "LEAKY_RELU LESS LESS_EQUAL LOG LOGISTIC LOG_SOFTMAX MEAN MUL NOT_EQUAL PRELU REDUCE_PROD RELU RELU6 "
         "RELU_0_TO_1 RELU_N1_TO_1 RSQRT SCATTER_ND SOFTMAX SQRT SQUARED_DIFFERENCE SUB SUM TANH ZEROS_LIKE"},
        {Any,
         "BATCH_MATMUL BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN CONV_2D CONV_3D CONV_3D_TRANSPOSE "
         "Convolution2DTransposeBias DEPTHWISE_CONV_2D DEQUANTIZE FULLY_CONNECTED LSTM QUANTIZE RNN SVDF "
         "TFLite_Detection_PostProcess TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN"},
        {Stored,
         "ASSIGN_VARIABLE DENSIFY BITCAST BITWISE_XOR CAST EMBEDDING_LOOKUP IF RANK READ_VARIABLE RIGHT_SHIFT SHAPE "
         "WHILE "
         "STABLEHLO_CASE STABLEHLO_COMPOSITE STABLEHLO_WHILE"},
    };
    std::map<std::string, QuantizationSupport> by_name;
    for (const auto& [support, names] : kOperatorNames) {
      std::istringstream stream(names);
      for (std::string name; stream >> name;) {
        ensure(lowerings().contains(name), "every operator with quantisation support has a lowering");
        by_name[name] = support;
      }
    }
    return by_name;
  }();
  const auto entry = table.find(operator_name);
  return entry == table.end() ? None : entry->second;
}

std::vector<Encoding> list_quantized_encodings(const Layer& layer) {
  std::vector<Encoding> encodings;
  for (const auto* tensor_indices : {layer.op.inputs(), layer.op.outputs()}) {
    for (const int tensor_index : list_of<int>(tensor_indices)) {
      if (tensor_index == -1) continue;
      Encoding encoding(layer.scope.tensor(tensor_index));
      if (encoding.is_narrow_quantized()) encodings.push_back(std::move(encoding));
    }
  }
  return encodings;
}

// Whether input 0 and output 0 are 32- or 64-bit integers whose scales or zero points affect the result.
bool has_wide_quantization(const Layer& layer, bool is_scale_invariant) {
  if (!layer.has(0) || layer.output_count() == 0) return false;
  const Encoding operand(layer.scope.tensor(layer.input_tensor(0)));
  const Encoding result(layer.scope.tensor(layer.output_tensor(0)));
  if (!operand.is_quantized() || operand.is_narrow_quantized() || operand.dtype != result.dtype ||
      !result.is_quantized())
    return false;
  return operand != result || (!is_scale_invariant && operand != Encoding(operand.dtype, 1, 0));
}

OperandMode select_operand_mode(const Layer& layer, QuantizationSupport support) {
  using enum QuantizationSupport;
  if (support == Stored) return OperandMode::Stored;
  if (support == Any) return OperandMode::Decoded;
  if (has_wide_quantization(layer, support == Copy || support == SameEncoding)) return OperandMode::WideDequantized;
  const std::vector<Encoding> encodings = list_quantized_encodings(layer);
  const bool is_supported = std::ranges::all_of(encodings, [&](const Encoding& encoding) {
    return support != None && encoding.is_per_tensor() &&
           (support == PerTensor || are_equivalent(encoding, encodings.front()));
  });
  if (!is_supported) return OperandMode::Dequantized;
  return support == Copy ? OperandMode::Stored : OperandMode::Decoded;
}

Values lower_in_mode(Layer layer, const std::string& operator_name, OperandMode mode) {
  layer.mode = mode;
  Values results = lowerings().at(operator_name)(layer);
  for (int index = 0; index < std::min<int>(std::ssize(results), layer.output_count()); ++index) {
    const Encoding stored(layer.scope.tensor(layer.output_tensor(index)));
    if (layer.is_converted(stored) && results[index]->dtype == DType::F32) {
      results[index] = encode_real(results[index], stored);
    }
  }
  return results;
}

}  // namespace

Values lower_with_conversions(const Layer& layer, const std::string& operator_name) {
  return lower_in_mode(layer, operator_name, select_operand_mode(layer, get_quantization_support(operator_name)));
}

Values lower_in_float(const Layer& layer, OperandMode mode) {
  if (layer.mode >= mode) fail("the operand types are not supported");
  return lower_in_mode(layer, layer.scope.state.file.operator_name(layer.op), mode);
}

}  // namespace ingot::tfl
