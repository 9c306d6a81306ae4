#include "import/tflite/tflite.h"

#include <algorithm>
#include <set>

#include "import/tflite/entry_point.h"
#include "import/tflite/subgraph.h"

namespace ingot {
namespace {

DeclaredTensor declare(const tfl::Subgraph& subgraph, const tfl::NamedTensor& named) {
  const tfl::TensorInfo& tensor = tfl::entry_of(subgraph.tensors(), named.tensor_index, "tensor");
  Ints sizes = tfl::sizes_of(tensor);
  const Ints signature = tfl::list_of<int64_t>(tensor.shape_signature());
  for (size_t axis = 0; axis < sizes.size() && axis < signature.size(); ++axis) {
    if (signature[axis] < 0) sizes[axis] = -1;
  }
  return {.name = named.name,
          .dtype = tfl::dtype_of(tensor),
          .sizes = sizes,
          .dim_names = std::vector<std::string>(sizes.size()),
          .alias = named.alias,
          .is_resizable = true};
}

// Without a shape in `options`, an input has the shape that the file was converted with.
Shape get_input_shape(const tfl::TensorInfo& tensor, const tfl::NamedTensor& named, const ImportOptions& options,
                      Graph& graph) {
  if (const auto value = options.values.find(named.name); value != options.values.end()) {
    return to_shape(value->second.sizes());
  }
  auto ranges = options.shapes.find(named.name);
  if (ranges == options.shapes.end() && !named.alias.empty()) ranges = options.shapes.find(named.alias);
  if (ranges == options.shapes.end()) return to_shape(tfl::sizes_of(tensor));
  Shape shape;
  for (const auto [low, high] : ranges->second) shape.push_back(low == high ? Dim(low) : graph.new_extent(low, high));
  return shape;
}

// Returns a line for the error message if `shape` changes a fixed axis of `declared`; else an empty string.
std::string format_resize_note(const DeclaredTensor& declared, const Shape& shape) {
  const Ints sizes = declared.sizes.value_or(Ints());
  if (std::ranges::equal(sizes, shape, [](int64_t size, const Dim& dim) { return size < 0 || dim == size; })) return {};
  return fmt::format("\n  input '{}' is declared as {} (-1 is free), but is given {}", declared.name,
                     describe(to_shape(sizes)), describe(shape));
}

void refuse_if_blocked(const tfl::ImportState& state, const Graph& graph, const std::string& resize_notes) {
  if (state.blockers.empty()) return;
  std::string message = "the model cannot be compiled:" + resize_notes;
  std::set<std::string_view> listed;  // A subgraph is refused again at each call.
  for (const std::string& blocker : state.blockers) {
    if (listed.insert(blocker).second) message += "\n  " + blocker;
  }
  std::vector<std::string> inputs = tfl::deciding_inputs(graph, state.unknown_operands);
  if (!inputs.empty()) throw NeedsValues(message, std::move(inputs));
  throw Error(message);
}

Port make_named_port(const tfl::TensorInfo& tensor, const std::string& name, const Value& value) {
  Port port = tfl::port_of(tensor, value);
  port.name = name;
  return port;
}

}  // namespace

bool is_tflite(std::span<const std::byte> bytes) {
  return bytes.size() >= 2 * sizeof(flatbuffers::uoffset_t) && tfl::ModelBufferHasIdentifier(bytes.data());
}

std::vector<std::string> list_tflite_signatures(const ModelSource& source) {
  return tfl::list_signature_names(tfl::ModelFile(source.bytes));
}

ModelSummary summarize_tflite(const ModelSource& source, const std::string& signature) {
  const tfl::ModelFile file(source.bytes);
  const tfl::EntryPoint entry = tfl::select_entry_point(file, signature);
  ModelSummary summary;
  for (const tfl::NamedTensor& named : entry.inputs) summary.inputs.push_back(declare(entry.subgraph, named));
  for (const tfl::NamedTensor& named : entry.outputs) summary.outputs.push_back(declare(entry.subgraph, named));
  return summary;
}

ImportedModel import_tflite(const ModelSource& source, const ImportOptions& options) {
  const tfl::ModelFile file(source.bytes);
  const tfl::EntryPoint entry = tfl::select_entry_point(file, options.signature);
  Graph graph;
  tfl::ImportState state{file, {graph, options.max_size}};
  tfl::SubgraphImporter importer(state, entry.subgraph);

  std::string resize_notes;
  for (const tfl::NamedTensor& named : entry.inputs) {
    const tfl::TensorInfo& tensor = importer.tensor(named.tensor_index);
    const Value value = input(tfl::dtype_of(tensor), get_input_shape(tensor, named, options, graph));
    resize_notes += format_resize_note(declare(entry.subgraph, named), value->shape);
    graph.inputs.push_back(make_named_port(tensor, named.name, value));
    const auto given = options.values.find(named.name);
    importer.define(named.tensor_index, given == options.values.end() ? value : constant(given->second));
  }

  try {
    importer.lower_operators();
    for (const tfl::NamedTensor& named : entry.outputs) {
      graph.outputs.push_back(
          make_named_port(importer.tensor(named.tensor_index), named.name, importer.get_result(named.tensor_index)));
    }
  } catch (const Error& error) {
    state.blockers.emplace_back(error.what());
  }
  refuse_if_blocked(state, graph, resize_notes);
  state.sizes.require_bounds();

  std::ranges::copy(state.variables.states(), std::back_inserter(graph.states));
  return {std::move(graph), importer.computed()};
}

std::vector<std::string> tflite_operators() {
  std::vector<std::string> names;
  for (const auto& entry : tfl::lowerings()) names.push_back(entry.first);
  return names;
}

}  // namespace ingot
