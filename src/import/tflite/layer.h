// One operator of a subgraph, as its lowering sees it.
#pragma once

#include <map>

#include "import/tflite/quantized.h"

namespace ingot::tfl {

class SubgraphImporter;

// The value of this operand decides a shape, and is not known while compiling.
class UnknownOperand : public Error {
 public:
  UnknownOperand(int index, Value value)
      : Error(fmt::format("input {} decides a shape, so it must be known while compiling", index)),
        value(std::move(value)) {}
  Value value;
};

// The stored types that a lowering sees as F32. Each mode includes those before it.
enum class OperandMode : uint8_t {
  Stored,
  Decoded,          // float16 and bfloat16.
  Dequantized,      // Quantised integers of up to 16 bits.
  WideDequantized,  // Quantised integers of any width.
};

class Layer {
 public:
  Layer(SubgraphImporter& scope, const Operator& op) : scope(scope), op(op) {}

  int input_count() const { return op.inputs() ? static_cast<int>(op.inputs()->size()) : 0; }
  int output_count() const { return op.outputs() ? static_cast<int>(op.outputs()->size()) : 0; }
  // False for an optional input that is left out.
  bool has(int index) const { return find_input_tensor(index) != -1; }

  // Indices into the subgraph's tensors.
  int input_tensor(int index) const;
  int output_tensor(int index) const;

  // Whether `mode` presents a tensor with the encoding `stored` as F32, in the accessors below.
  bool is_converted(const Encoding& stored) const;
  Value input(int index) const;
  Values inputs() const;
  Encoded encoded(int index) const;
  // For weights that multiply floats. Old converters stored symmetric int8 weights with the type uint8.
  Encoded get_hybrid_weights(int index) const;
  Encoding output(int index = 0) const;
  Encoding intermediate(int index) const;
  Ints declared_output_sizes(int index = 0) const;

  // The elements of an integer input that holds sizes, which the run may compute.
  std::vector<Dim> dims(int index) const;
  // The same for integers that come from that input.
  std::vector<Dim> dims_in(const Value& integers, int index) const;
  // The elements of an integer input that must be known while compiling.
  Ints ints(int index) const;
  // Both also refuse any other number of elements.
  std::vector<Dim> dims(int index, size_t count) const;
  Ints ints(int index, size_t count) const;
  // An input that names one of `rank` axes.
  int axis(int index, int rank) const { return normalize_axis(ints(index, 1)[0], rank); }

  // The defaults where the file gives none.
  template <class Table>
  const Table& options() const {
    const bool given = op.options() && op.options_type() == OptionsTraits<Table>::enum_value;
    return *static_cast<const Table*>(given ? op.options() : empty_table());
  }

  // For StableHLO operators, whose options have no defaults.
  template <class Table>
  const Table& get_required_options() const {
    const Table* table = op.more_options_as<Table>();
    if (!table) fail("the operator's options are missing");
    return *table;
  }

  SubgraphImporter& scope;
  const Operator& op;
  OperandMode mode = OperandMode::Stored;
  std::vector<int> input_map;  // If not empty: the operator's input index for each input index of this layer.

 private:
  int find_input_tensor(int index) const;
  static const void* empty_table();
};

// Refuses a value of another rank, and gives it back.
Value with_rank(const Value& x, int rank);
// Rejects a value that is not a float, and returns it.
Value require_float(const Value& x);
// Refuses a size or stride below one.
int64_t positive(int64_t number, const char* what);

// What a lowering gives: one value for each of the operator's outputs.
struct Results : Values {
  Results(Value value) : Values{std::move(value)} {}     // NOLINT(google-explicit-constructor)
  Results(Values values) : Values(std::move(values)) {}  // NOLINT(google-explicit-constructor)
};

using Lowerings = std::map<std::string, std::function<Results(const Layer&)>>;

// By operator name.
const Lowerings& lowerings();

// The families, each in its file under ops/.
Lowerings activation_lowerings();
Lowerings arithmetic_lowerings();
Lowerings control_lowerings();
Lowerings detection_lowerings();
Lowerings indexing_lowerings();
Lowerings normalization_lowerings();
Lowerings product_lowerings();
Lowerings recurrent_lowerings();
Lowerings reduction_lowerings();
Lowerings resize_lowerings();
Lowerings selection_lowerings();
Lowerings shape_lowerings();
Lowerings signal_lowerings();
Lowerings get_lookup_lowerings();
Lowerings get_stablehlo_elementwise_lowerings();
Lowerings get_stablehlo_movement_lowerings();
Lowerings get_stablehlo_random_lowerings();
Lowerings get_stablehlo_reduction_lowerings();

}  // namespace ingot::tfl
