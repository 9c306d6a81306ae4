#include "import/tflite/subgraph.h"

#include <algorithm>
#include <utility>

#include "import/lower/convert.h"
#include "import/tflite/conversion.h"

namespace ingot::tfl {
namespace {

constexpr int kMaxDepth = 16;
constexpr int64_t kMaxOperators = 200'000;
constexpr size_t kMaxBlockers = 1000;

}  // namespace

Port port_of(const TensorInfo& tensor, const Value& value) {
  const Encoding encoding(tensor);
  Port port{tensor_name(tensor), value, std::nullopt};
  if (encoding.scales.size() == 1) port.quantization = {encoding.scale(), encoding.zero()};
  return port;
}

std::vector<std::string> deciding_inputs(const Graph& graph, const Values& operands) {
  std::vector<std::string> names = lower::deciding_inputs(graph, operands);
  for (const Port& port : graph.inputs) {
    if (std::ranges::count(names, port.name) > 0 &&
        (is_float(lower::carrier_of(port.value->dtype)) || port.quantization))
      return {};
  }
  return names;
}

std::vector<Encoded> SubgraphImporter::run(const std::vector<Encoded>& inputs) {
  const auto input_tensors = list_of<int>(subgraph_.inputs());
  if (inputs.size() != input_tensors.size()) {
    fail("a subgraph with {} inputs is given {}", input_tensors.size(), inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    define(input_tensors[index], requantize(inputs[index], Encoding(tensor(input_tensors[index]))));
  }
  lower_operators();
  std::vector<Encoded> results;
  for (const int index : list_of<int>(subgraph_.outputs()))
    results.emplace_back(Encoding(tensor(index)), get_result(index));
  return results;
}

void SubgraphImporter::lower_operators() {
  for (const Operator* op : list_of<const Operator*>(subgraph_.operators())) {
    if (++state.operators_lowered > kMaxOperators) fail("the model has more than {} operators", kMaxOperators);
    if (state.blockers.size() >= kMaxBlockers) fail("there may be more blockers; the list ends at {}", kMaxBlockers);
    const auto outputs = list_of<int>(op->outputs());
    const std::string type = state.file.operator_name(*op);
    const std::string name = outputs.empty() ? type : tensor_name(tensor(outputs[0]));
    const auto block = [&](const char* reason) {
      state.blockers.push_back(fmt::format("node '{}' ({}): {}", name, type, reason));
    };
    try {
      const OriginScope origin(name);
      lower(*op, type);
      continue;
    } catch (const UnknownOperand& error) {
      state.unknown_operands.push_back(error.value);
      block(error.what());
    } catch (const Error& error) {
      block(error.what());
    } catch (const std::out_of_range&) {
      block("an input has too few axes or elements");
    }
    for (const int index : outputs) values_[index] = nullptr;
  }
}

Value SubgraphImporter::get_result(int index) {
  if (is_complex(index)) fail("the result '{}' is complex, which is not supported", tensor_name(tensor(index)));
  return value(index);
}

std::vector<Encoded> SubgraphImporter::call(int subgraph, const std::vector<Encoded>& inputs, Runs how) const {
  if (depth_ == kMaxDepth) fail("subgraphs are nested more than {} deep", kMaxDepth);
  const Graph& graph = state.sizes.graph();
  const size_t state_count = graph.states.size();
  auto results = SubgraphImporter(state, state.file.subgraph(subgraph), std::max(runs, how), depth_ + 1).run(inputs);
  if (how != Runs::Always && graph.states.size() > state_count) {
    fail("random numbers are not supported inside its subgraph");
  }
  return results;
}

Values SubgraphImporter::results_of(const Layer& layer, const std::string& type) {
  if (const Value list = list_writes_.lower(layer)) return {list};
  const auto tensors = list_of<int>(layer.op.inputs());
  Values operands;
  for (const int index : tensors) operands.push_back(values_.contains(index) ? values_[index] : nullptr);
  Values results;
  state.sizes.reconcile(operands, [&] {
    for (size_t place = 0; place < tensors.size(); ++place) {
      if (operands[place]) values_[tensors[place]] = operands[place];
    }
    results = lower_with_conversions(layer, type);
  });
  return results;
}

// An operator that only moves the elements of its first input is lowered once more, for their imaginary parts.
void SubgraphImporter::move_imaginary_parts(const Layer& layer, const std::string& type) {
  static const std::set<std::string_view> movers{"RESHAPE", "SQUEEZE",       "EXPAND_DIMS", "TRANSPOSE",
                                                 "SLICE",   "STRIDED_SLICE", "GATHER"};
  static const std::set<std::string_view> readers{"REAL", "IMAG", "COMPLEX_ABS", "SHAPE"};
  const auto inputs = list_of<int>(layer.op.inputs());
  if (readers.contains(type) || std::ranges::none_of(inputs, [&](int index) { return is_complex(index); })) return;
  if (!movers.contains(type)) fail("complex numbers are not supported here");
  if (!imaginary_parts.contains(inputs[0])) return;
  const Value real = std::exchange(values_[inputs[0]], imaginary_parts[inputs[0]]);
  imaginary_parts[layer.output_tensor(0)] = results_of(layer, type).at(0);
  values_[inputs[0]] = real;
}

void SubgraphImporter::lower(const Operator& op, const std::string& type) {
  if (!lowerings().contains(type)) fail("the operator is not supported");
  if (list_writes_.absorbs(op)) return;
  const Layer layer(*this, op);
  move_imaginary_parts(layer, type);
  const Values results = results_of(layer, type);
  if (std::ssize(results) != layer.output_count()) {
    fail("expected {} outputs, found {}", results.size(), layer.output_count());
  }
  for (int index = 0; index < layer.output_count(); ++index) {
    define(layer.output_tensor(index), results[index]);
    if (is_constant(results[index]) || is_complex(layer.output_tensor(index))) continue;
    computed_.push_back(port_of(tensor(layer.output_tensor(index)), results[index]));
  }
}

void SubgraphImporter::define(int index, const Value& value) {
  const DType declared = get_value_type(tensor(index));
  if (value->dtype != declared) {
    fail("tensor '{}' is declared as {}, but gets {}", tensor_name(tensor(index)), name_of(declared),
         name_of(value->dtype));
  }
  values_[index] = value;
}

Value SubgraphImporter::value(int index) {
  const TensorInfo& info = tensor(index);
  if (const auto found = values_.find(index); found != values_.end()) {
    // The declaration stands in for a refused result, so that later blockers are found too.
    if (!found->second) found->second = input(get_value_type(info), to_shape(sizes_of(info)));
    return found->second;
  }
  if (info.is_variable())
    return state.variables.read(get_variable_name(index), Encoding(info), to_shape(sizes_of(info)));
  const bool is_empty = count_of(sizes_of(info)) == 0;
  if (!is_empty && !state.file.is_constant(info)) fail("tensor '{}' is used before it has a value", tensor_name(info));
  return values_[index] = constant(is_empty ? Tensor(dtype_of(info), sizes_of(info)) : state.file.constant(info));
}

Encoded SubgraphImporter::get_encoded(int index) {
  Encoded encoded(Encoding(tensor(index)), value(index));
  if (encoded.is_blockwise) {
    encoded.blocks = read_block_parameters(tensor(index), [this](int parameter) { return value(parameter); });
  }
  return encoded;
}

void SubgraphImporter::assign(int index, const Value& value) {
  if (!tensor(index).is_variable()) fail("the state '{}' is not marked as a variable", tensor_name(tensor(index)));
  const Encoding encoding(tensor(index));
  const bool is_decoded = is_storage_only(encoding.dtype);
  state.variables.write(get_variable_name(index), {encoding, is_decoded ? encode_real(value, encoding) : value});
}

std::string SubgraphImporter::get_variable_name(int index) const {
  const auto subgraph_index = state.file.get_subgraph_index(subgraph_);
  return fmt::format("{} (tensor {} of subgraph {})", tensor_name(tensor(index)), index, subgraph_index);
}

}  // namespace ingot::tfl
