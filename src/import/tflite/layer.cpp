#include "import/tflite/layer.h"

#include "import/lower/convert.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

void require_count(size_t found, size_t expected, int index) {
  if (found != expected) fail("expected {} elements in input {}, found {}", expected, index, found);
}

}  // namespace

int Layer::find_input_tensor(int index) const {
  if (!input_map.empty()) index = index < std::ssize(input_map) ? input_map[index] : input_count();
  return index < input_count() ? op.inputs()->Get(index) : -1;
}

int Layer::input_tensor(int index) const {
  if (!has(index)) fail("input {} is missing", index);
  return find_input_tensor(index);
}

int Layer::output_tensor(int index) const {
  if (index >= output_count()) fail("output {} is missing", index);
  return op.outputs()->Get(index);
}

bool Layer::is_converted(const Encoding& stored) const {
  if (!stored.is_quantized()) return mode >= OperandMode::Decoded && is_storage_only(stored.dtype);
  return mode >= (stored.is_narrow_quantized() ? OperandMode::Dequantized : OperandMode::WideDequantized);
}

Value Layer::input(int index) const { return encoded(index).value; }

Values Layer::inputs() const {
  Values values;
  for (int index = 0; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

Encoded Layer::encoded(int index) const {
  Encoded stored = scope.get_encoded(input_tensor(index));
  if (!is_converted(stored)) return stored;
  // Unlike a Dequantize node, this product is not reassociated by the passes, so all targets round it alike.
  return {Encoding(DType::F32), stored.is_quantized() ? dequantize_blocks(stored.value, stored.get_block_parameters())
                                                      : lower::decode(stored.value)};
}

Encoded Layer::get_hybrid_weights(int index) const {
  Encoded weights = encoded(index);
  if (weights.dtype == DType::U8 && weights.is_per_tensor() && !weights.has_zero_point()) {
    weights.dtype = DType::I8;
    weights.value = bitcast(weights.value, DType::I8);
  }
  return weights;
}

Encoding Layer::output(int index) const {
  const Encoding stored(scope.tensor(output_tensor(index)));
  return is_converted(stored) ? Encoding(DType::F32) : stored;
}

Encoding Layer::intermediate(int index) const {
  const auto tensors = list_of<int>(op.intermediates());
  if (index >= std::ssize(tensors)) fail("intermediate tensor {} is missing", index);
  return Encoding(scope.tensor(tensors[index]));
}

Ints Layer::declared_output_sizes(int index) const { return sizes_of(scope.tensor(output_tensor(index))); }

std::vector<Dim> Layer::dims(int index) const {
  const Value value = input(index);
  if (!is_integer(value->dtype)) fail("expected integers in input {}, found {}", index, name_of(value->dtype));
  return dims_in(value, index);
}

std::vector<Dim> Layer::dims_in(const Value& integers, int index) const {
  if (const auto elements = dims_of(integers)) return *elements;
  lower::RunTimeSizes& sizes = scope.state.sizes;
  if (scope.runs == Runs::Once || !deciding_inputs(sizes.graph(), {integers}).empty())
    throw UnknownOperand(index, integers);
  return sizes.of(integers);
}

std::vector<Dim> Layer::dims(int index, size_t count) const {
  std::vector<Dim> elements = dims(index);
  require_count(elements.size(), count, index);
  return elements;
}

Ints Layer::ints(int index) const {
  if (is_integer(input(index)->dtype) && !dims_of(input(index))) throw UnknownOperand(index, input(index));
  return static_sizes(dims(index));
}

Ints Layer::ints(int index, size_t count) const {
  Ints elements = ints(index);
  require_count(elements.size(), count, index);
  return elements;
}

const void* Layer::empty_table() {
  static const flatbuffers::DetachedBuffer buffer = [] {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(flatbuffers::Offset<flatbuffers::Table>(builder.EndTable(builder.StartTable())));
    return builder.Release();
  }();
  return flatbuffers::GetRoot<flatbuffers::Table>(buffer.data());
}

Value with_rank(const Value& x, int rank) {
  if (x->rank() != rank) fail("expected a tensor with {} axes, found {}", rank, describe(x->shape));
  return x;
}

Value require_float(const Value& x) {
  if (!is_float(x->dtype)) fail("expected floats, found {}", name_of(x->dtype));
  return x;
}

int64_t positive(int64_t number, const char* what) {
  if (number < 1) fail("expected a positive {}, found {}", what, number);
  return number;
}

const Lowerings& lowerings() {
  static const Lowerings table = [] {
    Lowerings all;
    for (const auto family :
         {activation_lowerings, arithmetic_lowerings, control_lowerings, detection_lowerings, indexing_lowerings,
          normalization_lowerings, product_lowerings, recurrent_lowerings, reduction_lowerings, resize_lowerings,
          selection_lowerings, shape_lowerings, signal_lowerings, get_lookup_lowerings,
          get_stablehlo_elementwise_lowerings, get_stablehlo_movement_lowerings, get_stablehlo_random_lowerings,
          get_stablehlo_reduction_lowerings}) {
      all.merge(family());
    }
    return all;
  }();
  return table;
}

}  // namespace ingot::tfl
