// What needs no compiler: the reference evaluator, and the importers' tables.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "graph/evaluate.h"
#include "module.h"
#include "session/shapes.h"

namespace ingot::python {
namespace {

using namespace nb::literals;

nb::list evaluate_model(nb::handle source, const nb::dict& feeds, bool float64, std::optional<int64_t> max_size,
                        const std::optional<std::string>& signature, const std::optional<ShapeTexts>& shapes) {
  std::map<std::string, Tensor> given;
  ImportOptions options{.max_size = max_size.value_or(kFirstMaxSize), .signature = signature.value_or("")};
  const Model model = model_from(source, options).with_external_data(options);
  for (const auto [key, value] : feeds) {
    const auto name = nb::cast<std::string>(key);
    given[name] = to_tensor(value);
    std::vector<SizeRange>& shape = options.shapes[name];
    for (const int64_t size : given[name].sizes()) shape.push_back({size, size});
  }
  for (const auto& [name, text] : shapes.value_or(ShapeTexts())) options.shapes[name] = parse_shape(text);
  const auto input_named = [&](const std::string& name) {
    if (!given.contains(name)) fail("input '{}' is missing", name);
    return given.at(name);
  };
  std::optional<Graph> graph;
  while (!graph) {
    try {
      graph = import_model(model.source(), options).graph;
    } catch (const NeedsValues& needs) {
      for (const std::string& name : needs.inputs) options.values[name] = input_named(name);
    }
  }
  std::vector<Tensor> inputs;
  for (const Port& port : graph->inputs) inputs.push_back(input_named(port.name));
  nb::list outputs;
  for (const Tensor& output : evaluate(*graph, inputs, {.float64 = float64})) {
    // A result may be a view of an input or of the model's bytes.
    outputs.append(to_array(output).attr("copy")());
  }
  return outputs;
}

}  // namespace

void bind_importing(nb::module_& module) {
  module.def("evaluate", evaluate_model, "model"_a, "feeds"_a, nb::kw_only(), "float64"_a = false,
             "max_size"_a = nb::none(), "signature"_a = nb::none(), "shapes"_a = nb::none(),
             "Runs a model in the reference evaluator, which compiles nothing, and returns its outputs.\n\n"
             "With `float64`, every float32 value is held in float64, the outputs included.\n"
             "`max_size` bounds the sizes that the model computes without bounding them; it is 1024 by default.\n"
             "`shapes` imports inputs with ranges, such as \"1x1..512\", instead of the shapes of their feeds.");
  module.def("supported_operators", supported_operators, "For each model format, its operators and their limits.");
}

}  // namespace ingot::python
