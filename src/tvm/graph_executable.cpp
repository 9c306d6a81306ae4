#include "tvm/graph_executable.h"

#include <algorithm>
#include <numeric>

#include "tvm/kernel_program.h"

namespace ingot::tvm {
namespace {

constexpr const char* kLookup = "_lookup_linked_param";

// Where in the library each of the graph's inputs lies, if it does.
std::vector<std::optional<int64_t>> find_linked(const Device& device, const LibraryPointer& library,
                                                const KernelGraph& graph) {
  std::vector<std::optional<int64_t>> offsets(graph.inputs.size());
  if (!library->find(kLookup)) return offsets;
  std::vector<KernelCall> calls;
  for (const size_t input : graph.inputs) calls.push_back({kLookup, {graph.entries[input].storage}});
  KernelProgram lookups(device, library, calls);
  lookups.run_or_fail({});
  for (size_t index = 0; index < offsets.size(); ++index) {
    const CallResult result = lookups.result_of(index);
    if (result.type == TypeCode::Handle && result.value < library->object().image_bytes) offsets[index] = result.value;
  }
  return offsets;
}

// Turns a graph into calls. Kernels read the inputs and write the outputs in place; all else lies in the arena.
class Lowering {
 public:
  Lowering(const KernelGraph& graph, const std::vector<std::optional<int64_t>>& linked, int32_t device_type)
      : graph_(graph), device_type_(device_type), origins_(graph.entries.size()) {
    std::iota(origins_.begin(), origins_.end(), 0);
    for (const GraphNode& node : graph.nodes) {
      if (node.function == "__nop" || node.function == "__copy") check_keeps_bytes(node);
      if (node.function == "__nop") origins_[node.outputs[0]] = origins_[node.inputs[0]];
    }
    for (size_t index = 0; index < graph.inputs.size(); ++index) {
      const size_t input = graph.inputs[index];
      homes_[input] = linked[index] ? Home{kInLibrary, *linked[index]} : add_operand(operands.inputs, input);
    }
    std::vector<std::pair<size_t, Home>> copied;  // Outputs that are inputs too, or are listed twice.
    for (const size_t output : graph.outputs) {
      const Home home = add_operand(operands.outputs, output);
      if (!homes_.try_emplace(origins_[output], home).second) copied.emplace_back(output, home);
    }
    lay_out_arena();
    for (const GraphNode& node : graph.nodes) {
      if (node.function != "__nop") add_call(node);
    }
    for (const auto& [output, home] : copied) {
      add_call(graph.entries[output].name, {"", {argument_for(output), argument_for(output, home)}});
    }
  }

  std::vector<KernelCall> calls;
  Description operands;  // With a step for each call.

 private:
  struct Home {
    int32_t place;
    int64_t offset;
  };

  void check_keeps_bytes(const GraphNode& node) const {
    if (node.inputs.size() != 1 || node.outputs.size() != 1 ||
        graph_.entries[node.inputs[0]].bytes() != graph_.entries[node.outputs[0]].bytes()) {
      fail("node '{}' is a {}, which takes one input and gives one output of its size", node.name, node.function);
    }
  }

  // TVM names every output of a node alike.
  Home add_operand(std::vector<ProgramTensor>& list, size_t index) {
    const GraphEntry& entry = graph_.entries[index];
    const bool is_taken = std::ranges::count(list, entry.name, &ProgramTensor::name) != 0;
    list.push_back(
        fixed_tensor(is_taken ? fmt::format("{}:{}", entry.name, list.size()) : entry.name, entry.dtype, entry.sizes));
    return {static_cast<int32_t>(operands.inputs.size() + operands.outputs.size() - 1), 0};
  }

  void lay_out_arena() {
    std::map<int64_t, std::vector<size_t>> sharers;
    for (size_t entry = 0; entry < origins_.size(); ++entry) {
      if (origins_[entry] == entry && !homes_.contains(entry)) sharers[graph_.entries[entry].storage].push_back(entry);
    }
    int64_t& end = operands.memory.activations;
    for (const auto& [storage, entries] : sharers) {
      int64_t bytes = 0;
      for (const size_t entry : entries) {
        homes_[entry] = {kInArena, end};
        bytes = std::max(bytes, graph_.entries[entry].bytes());
      }
      end += round_up(bytes, kRegionAlignment);
      if (end >= Network::kMaxBytes) fail("the graph's tensors take more than {} bytes", Network::kMaxBytes);
    }
  }

  TensorArgument argument_for(size_t index) const { return argument_for(index, homes_.at(origins_[index])); }

  TensorArgument argument_for(size_t index, const Home& home) const {
    const GraphEntry& entry = graph_.entries[index];
    return {home.place, home.offset, entry.dtype, entry.sizes, entry.device_type.value_or(device_type_)};
  }

  void add_call(const GraphNode& node) {
    KernelCall call{node.function == "__copy" ? "" : node.function};
    if (node.function.empty()) fail("node '{}' names no function", node.name);
    for (const std::vector<size_t>* entries : {&node.inputs, &node.outputs}) {
      for (const size_t entry : *entries) {
        TensorArgument argument = argument_for(entry);
        if (node.flattens) argument.sizes = {count_of(argument.sizes)};
        call.arguments.emplace_back(std::move(argument));
      }
    }
    add_call(node.name, std::move(call));
  }

  void add_call(const std::string& name, KernelCall call) {
    ProgramStep step{name, call.function.empty() ? "copy" : "tvm", std::get<TensorArgument>(call.arguments[0]).dtype};
    for (const KernelArgument& argument : call.arguments) {
      const auto& tensor = std::get<TensorArgument>(argument);
      step.bytes += count_of(tensor.sizes) * size_of(tensor.dtype);
    }
    operands.steps.push_back(std::move(step));
    calls.push_back(std::move(call));
  }

  const KernelGraph& graph_;
  int32_t device_type_;
  std::vector<size_t> origins_;   // For each entry, the one whose bytes it views.
  std::map<size_t, Home> homes_;  // Of origins.
};

void copy(const Binding& from, const Binding& to) {
  const auto* placed = std::get_if<DeviceTensor>(&to);
  const Tensor content = content_of(from);
  if (placed) return placed->buffer().write(content.bytes(), placed->offset());
  std::ranges::copy(content.bytes(), std::get<Tensor>(to).bytes().begin());
}

class GraphInstance final : public Instance {
 public:
  GraphInstance(const Device& device, const LibraryPointer& library, const Lowering& lowered,
                const Parameters& parameters)
      : device_(device), program_(device, library, lowered.calls, lowered.operands) {
    for (const ProgramTensor& input : lowered.operands.inputs) {
      const auto parameter = parameters.find(input.name);
      if (parameter == parameters.end()) {
        add_port(input, false);
        continue;
      }
      const DeviceTensor tensor = device.allocate_tensor(input.dtype, input.bounds);
      write_parameter(tensor, input.name, parameter->second);
      constants_.emplace_back(tensor);
    }
    for (const ProgramTensor& output : lowered.operands.outputs) add_port(output, true);
  }

  Outcome run(std::span<const Call> calls, const Request& request) override {
    const std::span<const Binding> given = calls.front().tensors;
    std::vector<Binding> tensors = constants_;
    std::vector<size_t> staged_outputs;
    for (size_t index = 0; index < given.size(); ++index) {
      Port& port = ports_[index];
      tensors[port.place] = given[index];
      if (program_.is_aligned(given[index])) continue;
      if (!port.staging) port.staging = device_.allocate_tensor(port.declared.dtype, port.declared.bounds);
      tensors[port.place] = *port.staging;
      port.is_output ? staged_outputs.push_back(index) : copy(given[index], *port.staging);
    }
    Outcome outcome = program_.run(tensors, request);
    if (outcome.completed == 0) return outcome;
    for (const size_t index : staged_outputs) copy(*ports_[index].staging, given[index]);
    return outcome;
  }

 private:
  // An input or output of the executable.
  struct Port {
    ProgramTensor declared;
    bool is_output;
    size_t place;                         // In the program.
    std::optional<DeviceTensor> staging;  // For a tensor that is not aligned.
  };

  void add_port(const ProgramTensor& declared, bool is_output) {
    ports_.push_back({declared, is_output, constants_.size()});
    constants_.emplace_back();
  }

  Device device_;
  KernelProgram program_;
  std::vector<Binding> constants_;  // The program's tensors, with gaps for the ports.
  std::vector<Port> ports_;
};

template <class Parse>
auto parse_file(const Blob& file, Parse parse) {
  try {
    return parse(file);
  } catch (const Error& error) {
    fail("{}: {}", file.path.string(), error.what());
  }
}

}  // namespace

void write_parameter(const DeviceTensor& to, std::string_view name, const Parameter& parameter) {
  if (parameter.dtype != to.dtype() || parameter.sizes != to.sizes()) {
    fail("parameter '{}' must be {} {}, not {} {}", name, name_of(to.dtype()), describe(to_shape(to.sizes())),
         name_of(parameter.dtype), describe(to_shape(parameter.sizes)));
  }
  to.buffer().write(parameter.data, to.offset());
}

Executable graph_executable(const Device& device, const LibraryPointer& library, const KernelGraph& graph,
                            const GraphOptions& options) {
  const SharedObject& object = library->object();
  const int32_t usual_type = object.machine == format::Machine::Hexagon ? kHexagonType : kCpuType;
  const Lowering lowered(graph, find_linked(device, library, graph), options.device_type.value_or(usual_type));
  auto instance = std::make_unique<GraphInstance>(device, library, lowered, options.parameters);

  Description description = lowered.operands;
  description.target = device.attributes().target;
  description.needs = {object.machine, 0};
  for (const SharedObject::Segment& segment : object.segments) {
    if (segment.is_code) description.memory.code += static_cast<int64_t>(segment.bytes);
  }
  for (const ProgramTensor& input : lowered.operands.inputs) {
    if (options.parameters.contains(input.name))
      description.memory.weights += count_of(input.bounds) * size_of(input.dtype);
  }
  std::erase_if(description.inputs,
                [&](const ProgramTensor& input) { return options.parameters.contains(input.name); });
  return {device, std::move(description), std::move(instance)};
}

Executable open_model(const Device& device, const Blob& file, const std::string& name,
                      const std::filesystem::path& graph_file) {
  const auto library = std::make_shared<const KernelLibrary>(file, name);
  const auto beside = [&](const char* extension) {
    return std::filesystem::path(file.path).replace_extension(extension);
  };
  const auto graph_in = [](const std::filesystem::path& path) {
    return parse_file(read_whole_file(path), [](const Blob& json) { return parse_graph(json.text()); });
  };
  if (const std::optional<Factory>& factory = library->factory()) {
    return graph_executable(device, library, graph_file.empty() ? parse_graph(factory->graph) : graph_in(graph_file),
                            {factory->parameters});
  }
  if (graph_file.empty() && (file.path.empty() || !exists(beside(".json")))) {
    fail("{} is a library of kernels without a graph, and no .json file of the same name lies beside it", name);
  }
  const KernelGraph graph = graph_in(graph_file.empty() ? beside(".json") : graph_file);
  if (file.path.empty() || !exists(beside(".params"))) return graph_executable(device, library, graph);
  const Blob parameters = read_whole_file(beside(".params"));
  return graph_executable(device, library, graph,
                          {parse_file(parameters, [](const Blob& blob) { return parse_parameters(blob.bytes); })});
}

}  // namespace ingot::tvm
