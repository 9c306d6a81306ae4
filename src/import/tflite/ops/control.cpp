// Subgraph calls and resource variables.
#include <algorithm>

#include "graph/build_loop.h"
#include "import/lower/movement.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

Value condition_of(const Value& x) { return cast(reshape(x, {}), DType::Bool); }

Values prepend(const Value& first, Values rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

std::vector<Encoded> list_operands(const Layer& layer, int first_index) {
  std::vector<Encoded> operands;
  for (int index = first_index; index < layer.input_count(); ++index) operands.push_back(layer.encoded(index));
  return operands;
}

// Returns the results of `subgraph`, with the quantisation parameters of the layer's outputs.
Values call_subgraph(const Layer& layer, int subgraph, const std::vector<Encoded>& operands, Runs runs) {
  const std::vector<Encoded> results = layer.scope.call(subgraph, operands, runs);
  if (std::ssize(results) != layer.output_count()) {
    fail("expected {} results from subgraph {}, found {}", layer.output_count(), subgraph, results.size());
  }
  Values values;
  for (int index = 0; index < layer.output_count(); ++index) {
    values.push_back(requantize(results[index], layer.output(index)));
  }
  return values;
}

// Runs `subgraph` in a loop of one trip if `is_taken`, and updates the variables that it assigns.
Values lower_branch(const Layer& layer, int subgraph, const Value& is_taken) {
  Variables& variables = layer.scope.state.variables;
  const std::vector<Encoded> operands = list_operands(layer, 1);
  const Variables::Snapshot snapshot = variables.take_snapshot();
  Variables::Snapshot written;
  const Values stacked =
      loop_with_extents(layer.scope.state.sizes.graph(), 1, {is_taken}, [&](const Value&, const Values& carried) {
        Values results = prepend(carried[0], call_subgraph(layer, subgraph, operands, Runs::Conditionally));
        written = variables.roll_back(snapshot);
        for (const auto& [name, value] : written) results.push_back(value);
        return results;
      });
  auto next = stacked.begin() + 1;
  Values results;
  while (std::ssize(results) < layer.output_count()) results.push_back(squeeze(*next++, 0));
  for (const auto& [name, value] : written) {
    Value& stored = variables.get_stored_value(name);
    stored = select(is_taken, squeeze(*next++, 0), stored);
  }
  return results;
}

// `select` for values whose shapes may differ. Each axis that differs gets a run-time size.
Value select_result(Graph& graph, const Value& condition, Value if_true, Value if_false) {
  if (if_true->rank() != if_false->rank()) {
    fail("the branches' results have the shapes {} and {}, whose ranks differ", describe(if_true->shape),
         describe(if_false->shape));
  }
  for (int axis = 0; axis < if_true->rank(); ++axis) {
    if (if_true->dim(axis) == if_false->dim(axis)) continue;
    const int64_t bound = std::max(if_true->dim(axis).bound(), if_false->dim(axis).bound());
    const Dim size =
        define_extent(graph, select(condition, dim_value(if_true->dim(axis)), dim_value(if_false->dim(axis))), bound);
    for (Value* value : {&if_true, &if_false}) *value = slice(lower::with_size(*value, axis, bound), axis, 0, size);
  }
  return select(condition, if_true, if_false);
}

// Runs subgraphs[branch_index], where `branch_index` is an I32 scalar in range.
Values lower_branches(const Layer& layer, const std::vector<int>& subgraphs, const Value& branch_index) {
  if (const auto index = uniform_of(branch_index)) {
    return call_subgraph(layer, subgraphs.at(static_cast<size_t>(*index)), list_operands(layer, 1), Runs::Always);
  }
  ImportState& state = layer.scope.state;
  // If a branch is rejected and small inputs select the branch, a session can compile the other one for their values.
  const auto request_branch_index = [&] {
    if (!deciding_inputs(state.sizes.graph(), {branch_index}).empty()) state.unknown_operands.push_back(branch_index);
  };
  const size_t blocker_count = state.blockers.size();
  Values results;
  try {
    for (int branch = 0; branch < std::ssize(subgraphs); ++branch) {
      const Value is_taken = equal(branch_index, branch);
      Values values = lower_branch(layer, subgraphs[branch], is_taken);
      for (size_t index = 0; index < results.size(); ++index) {
        values[index] = select_result(state.sizes.graph(), is_taken, values[index], results[index]);
      }
      results = std::move(values);
    }
  } catch (const Error&) {
    request_branch_index();
    throw;
  }
  if (state.blockers.size() > blocker_count) request_branch_index();
  return results;
}

Values lower_if(const Layer& layer) {
  const auto& options = layer.options<IfOptions>();
  return lower_branches(layer, {options.else_subgraph(), options.then_subgraph()},
                        cast(condition_of(layer.input(0)), DType::I32));
}

// An index out of range selects the last branch.
Values lower_case(const Layer& layer) {
  const auto subgraphs = list_of<int>(layer.get_required_options<HloCaseOptions>().branch_subgraphs());
  const auto last = static_cast<double>(positive(std::ssize(subgraphs), "branch count") - 1);
  const Value index = cast(reshape(layer.input(0), {}), DType::I32);
  return lower_branches(layer, subgraphs, select(less(index, 0), last, minimum(index, last)));
}

// The loop carries its condition, the operands, and then the variables that its subgraphs assign.
class WhileLoop {
 public:
  WhileLoop(const Layer& layer, int condition_subgraph, int body_subgraph)
      : layer_(layer),
        variables_(layer.scope.state.variables),
        condition_subgraph_(condition_subgraph),
        body_subgraph_(body_subgraph) {
    if (layer.input_count() != layer.output_count()) {
      fail("expected as many outputs as inputs ({}), found {}", layer.input_count(), layer.output_count());
    }
    for (int index = 0; index < layer.input_count(); ++index) {
      initial_operands_.push_back(requantize(layer.encoded(index), layer.output(index)));
    }
  }

  Values lower_loop() {
    const Values initial = prepend(evaluate_condition(initial_operands_), initial_operands_);
    // Tracing the body finds the variables that it assigns. If any was not carried, the body is traced again.
    for (;;) {
      const size_t variable_count = carried_variables_.size();
      const Values results =
          loop_with_extents(layer_.scope.state.sizes.graph(), INT32_MAX, append_variables(initial),
                            [&](const Value&, const Values& carried) { return trace_body(carried); });
      if (carried_variables_.size() == variable_count) return unpack_carried(results);
    }
  }

 private:
  std::vector<Encoded> attach_encodings(const Values& operands) const {
    std::vector<Encoded> encoded;
    for (int index = 0; index < std::ssize(operands); ++index)
      encoded.emplace_back(layer_.output(index), operands[index]);
    return encoded;
  }

  Value evaluate_condition(const Values& operands) const {
    const auto results = layer_.scope.call(condition_subgraph_, attach_encodings(operands), Runs::Conditionally);
    if (results.size() != 1) fail("expected one result from the condition, found {}", results.size());
    return condition_of(results[0].value);
  }

  bool is_resource(int index) const {
    return layer_.scope.tensor(layer_.input_tensor(index)).type() == TensorType::RESOURCE;
  }

  Values append_variables(Values values) const {
    for (const std::string& name : carried_variables_) values.push_back(variables_.get_stored_value(name));
    return values;
  }

  // Sets the carried variables and returns the operands. Resource handles keep their constant values.
  Values unpack_carried(const Values& carried) {
    auto next = carried.begin() + 1;
    Values operands;
    for (int index = 0; index < layer_.input_count(); ++index, ++next) {
      operands.push_back(is_resource(index) ? initial_operands_[index] : *next);
    }
    for (const std::string& name : carried_variables_) variables_.get_stored_value(name) = *next++;
    return operands;
  }

  Values trace_body(const Values& carried) {
    const Variables::Snapshot snapshot = variables_.take_snapshot();
    const Values operands =
        call_subgraph(layer_, body_subgraph_, attach_encodings(unpack_carried(carried)), Runs::Conditionally);
    for (int index = 0; index < layer_.input_count(); ++index) {
      if (is_resource(index) && uniform_of(operands[index]) != uniform_of(initial_operands_[index])) {
        fail("the body replaces the resource handle in input {}", index);
      }
    }
    Values next = append_variables(prepend(evaluate_condition(operands), operands));
    for (const auto& [name, value] : variables_.roll_back(snapshot)) carried_variables_.insert(name);
    return next;
  }

  const Layer& layer_;
  Variables& variables_;
  int condition_subgraph_;
  int body_subgraph_;
  Values initial_operands_;
  std::set<std::string> carried_variables_;
};

template <class Table>
Values lower_while(const Layer& layer, const Table& options) {
  return WhileLoop(layer, options.condition_subgraph(), options.body_subgraph()).lower_loop();
}

Values lower_composite(const Layer& layer) {
  return call_subgraph(layer, layer.get_required_options<CompositeOptions>().subgraph(), list_operands(layer, 0),
                       Runs::Always);
}

Values lower_call_once(const Layer& layer) {
  const int subgraph = layer.options<CallOnceOptions>().subgraph();
  if (layer.scope.state.initializer_subgraphs.contains(subgraph)) return {};
  if (layer.scope.runs == Runs::Conditionally) fail("initialisation inside a branch or a loop is not supported");
  layer.scope.state.initializer_subgraphs.insert(subgraph);
  return call_subgraph(layer, subgraph, {}, Runs::Once);
}

// A resource handle is a constant I32 index into ImportState::variable_names, so subgraphs can take it as an operand.
Value lower_variable_handle(const Layer& layer) {
  const auto& options = layer.options<VarHandleOptions>();
  const std::string name = fmt::format("{:?}/{:?}", flatbuffers::GetString(options.container()),
                                       flatbuffers::GetString(options.shared_name()));
  auto& names = layer.scope.state.variable_names;
  const auto handle = std::ranges::find(names, name) - names.begin();
  if (handle == std::ssize(names)) names.push_back(name);
  return scalar(DType::I32, static_cast<double>(handle));
}

std::string get_variable_name(const Layer& layer) {
  const bool is_resource = layer.scope.tensor(layer.input_tensor(0)).type() == TensorType::RESOURCE;
  const auto handle = uniform_of(layer.input(0));
  if (!is_resource || !handle) fail("input 0 does not come from one VAR_HANDLE");
  return layer.scope.state.variable_names.at(static_cast<size_t>(*handle));
}

Value lower_read_variable(const Layer& layer) {
  Variables& variables = layer.scope.state.variables;
  const Shape shape = to_shape(layer.declared_output_sizes());
  if (layer.scope.runs == Runs::Once)
    return variables.get_initial_value(get_variable_name(layer), layer.output(), shape);
  return variables.read(get_variable_name(layer), layer.output(), shape);
}

Values lower_assign_variable(const Layer& layer) {
  Variables& variables = layer.scope.state.variables;
  if (layer.scope.runs == Runs::Once) {
    variables.set_initial_value(get_variable_name(layer), layer.encoded(1));
  } else {
    variables.write(get_variable_name(layer), layer.encoded(1));
  }
  return {};
}

}  // namespace

Lowerings control_lowerings() {
  using L = const Layer&;
  return {
      {"IF", lower_if},
      {"STABLEHLO_CASE", lower_case},
      {"WHILE", [](L layer) { return lower_while(layer, layer.options<WhileOptions>()); }},
      {"STABLEHLO_WHILE", [](L layer) { return lower_while(layer, layer.get_required_options<HloWhileOptions>()); }},
      {"STABLEHLO_COMPOSITE", lower_composite},
      {"CALL_ONCE", lower_call_once},
      {"VAR_HANDLE", lower_variable_handle},
      {"READ_VARIABLE", lower_read_variable},
      {"ASSIGN_VARIABLE", lower_assign_variable}};
}

}  // namespace ingot::tfl
