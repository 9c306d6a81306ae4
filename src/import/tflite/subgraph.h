// Lowers a subgraph's operators in order.
#pragma once

#include "import/lower/sizes.h"
#include "import/tflite/layer.h"
#include "import/tflite/list_writes.h"
#include "import/tflite/variables.h"

namespace ingot::tfl {

Port port_of(const TensorInfo& tensor, const Value& value);

// The small integer inputs whose values would make all of `operands` constants; none if they depend on anything else.
std::vector<std::string> deciding_inputs(const Graph& graph, const Values& operands);

// What all subgraphs of one import share.
struct ImportState {
  const ModelFile& file;
  lower::RunTimeSizes sizes;
  Variables variables;
  std::vector<std::string> variable_names;  // By resource handle.
  std::set<int> initializer_subgraphs;      // Those that a CALL_ONCE has run.
  std::vector<std::string> blockers;
  Values unknown_operands;  // Of the blockers that are an UnknownOperand.
  int64_t operators_lowered = 0;
};

enum class Runs : uint8_t {
  Always,
  Once,           // Before the first run, to give variables their first values.
  Conditionally,  // In a branch or a loop.
};

class SubgraphImporter {
 public:
  SubgraphImporter(ImportState& state, const Subgraph& subgraph, Runs runs = Runs::Always, int depth = 0)
      : state(state),
        runs(runs),
        subgraph_(subgraph),
        depth_(depth),
        list_writes_(runs == Runs::Conditionally ? ListWrites(state.file, subgraph) : ListWrites()) {}

  void define(int index, const Value& value);
  // A rejected operator is added to the blockers, and the others are still lowered.
  void lower_operators();
  Value get_result(int index);
  // Runs another subgraph as a part of this one.
  std::vector<Encoded> call(int subgraph, const std::vector<Encoded>& inputs, Runs how) const;

  const TensorInfo& tensor(int index) const { return entry_of(subgraph_.tensors(), index, "tensor"); }
  Value value(int index);
  Encoded get_encoded(int index);
  // Updates a tensor that is marked as a variable.
  void assign(int index, const Value& value);
  // The tensors that operators have computed, in their order.
  const std::vector<Port>& computed() const { return computed_; }

  ImportState& state;
  const Runs runs;
  std::map<int, Value> imaginary_parts;  // Of complex tensors, whose values are their real parts.

 private:
  std::vector<Encoded> run(const std::vector<Encoded>& inputs);
  void lower(const Operator& op, const std::string& type);
  Values results_of(const Layer& layer, const std::string& type);
  void move_imaginary_parts(const Layer& layer, const std::string& type);
  bool is_complex(int index) const { return index >= 0 && tensor(index).type() == TensorType::COMPLEX64; }
  std::string get_variable_name(int index) const;

  const Subgraph& subgraph_;
  int depth_;
  ListWrites list_writes_;
  std::map<int, Value> values_;  // Null for the outputs of a refused operator.
  std::vector<Port> computed_;
};

}  // namespace ingot::tfl
