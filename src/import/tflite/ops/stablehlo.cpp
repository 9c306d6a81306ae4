#include "import/tflite/ops/stablehlo.h"

#include <algorithm>

#include "import/lower/movement.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {

Ints read_attribute(const flatbuffers::Vector<int64_t>* values, const char* name, int count,
                    std::optional<int64_t> default_value) {
  Ints elements = list_of<int64_t>(values);
  if (elements.empty() && default_value) elements.assign(count, *default_value);
  if (std::ssize(elements) != count) fail("expected {} elements in {}, found {}", count, name, elements.size());
  for (const int64_t element : elements) {
    if (element < INT32_MIN || element > INT32_MAX)
      fail("{} holds {}, which is outside the int32 range", name, element);
  }
  return elements;
}

std::vector<int> read_axes(const flatbuffers::Vector<int64_t>* axes, const char* name, int rank) {
  std::vector<int> result;
  for (const int64_t axis : list_of<int64_t>(axes)) {
    if (axis < 0 || axis >= rank) fail("axis {} in {} is out of range [0, {})", axis, name, rank);
    if (std::ranges::count(result, axis) > 0) fail("axis {} is repeated in {}", axis, name);
    result.push_back(static_cast<int>(axis));
  }
  return result;
}

std::vector<int> list_other_axes(int rank, const std::vector<int>& excluded_axes) {
  std::vector<int> axes = lower::axis_range(0, rank);
  std::erase_if(axes, [&](int axis) { return std::ranges::count(excluded_axes, axis) > 0; });
  return axes;
}

Value dilate_axis(const Value& x, int axis, int64_t dilation, const Value& fill) {
  if (positive(dilation, "dilation") == 1) return x;
  const Value spaced = lower::merge_axes(pad(unsqueeze(x, axis + 1), axis + 1, 0, dilation - 1, fill), axis, axis + 2);
  return slice(spaced, axis, 0, max(spaced->dim(axis) - (dilation - 1), 0));
}

Combine identify_combiner(const Layer& layer, int subgraph, DType dtype) {
  using enum Combine;
  static const std::map<std::string, Combine> numeric_combiners{
      {"ADD", Sum},     {"STABLEHLO_ADD", Sum},     {"MUL", Product}, {"STABLEHLO_MULTIPLY", Product},
      {"MINIMUM", Min}, {"STABLEHLO_MINIMUM", Min}, {"MAXIMUM", Max}, {"STABLEHLO_MAXIMUM", Max}};
  static const std::map<std::string, Combine> logical_combiners{
      {"LOGICAL_AND", Min}, {"STABLEHLO_AND", Min}, {"STABLEHLO_MULTIPLY", Min}, {"STABLEHLO_MINIMUM", Min},
      {"LOGICAL_OR", Max},  {"STABLEHLO_OR", Max},  {"STABLEHLO_ADD", Max},      {"STABLEHLO_MAXIMUM", Max}};
  const ModelFile& file = layer.scope.state.file;
  const Subgraph& body = file.subgraph(subgraph);
  const auto parameters = list_of<int>(body.inputs());
  const auto results = list_of<int>(body.outputs());
  const auto operators = list_of<const Operator*>(body.operators());
  if (parameters.size() != 2) fail("expected a body with 2 inputs, found {}", parameters.size());
  if (operators.empty() && results == std::vector{parameters[1]}) return Replace;
  if (operators.size() == 1 && results == list_of<int>(operators[0]->outputs()) &&
      std::ranges::is_permutation(list_of<int>(operators[0]->inputs()), parameters)) {
    const Layer body_layer(layer.scope, *operators[0]);
    const bool has_activation = body_layer.options<AddOptions>().activation() != Activation::NONE ||
                                body_layer.options<MulOptions>().activation() != Activation::NONE;
    const auto& combiners = dtype == DType::Bool ? logical_combiners : numeric_combiners;
    const auto combiner = combiners.find(file.operator_name(*operators[0]));
    if (combiner != combiners.end() && !has_activation) return combiner->second;
  }
  fail("the body (subgraph {}) must be one addition, multiplication, minimum, maximum, logical AND or logical OR",
       subgraph);
}

}  // namespace ingot::tfl
