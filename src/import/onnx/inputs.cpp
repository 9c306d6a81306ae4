#include "import/onnx/inputs.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/build.h"

namespace ingot::onnx {
namespace {

using Ranges = std::vector<SizeRange>;

std::optional<Ranges> given_shape(const std::string& name, const ImportOptions& options) {
  if (const auto value = options.values.find(name); value != options.values.end()) {
    Ranges ranges;
    for (const int64_t size : value->second.sizes()) ranges.push_back({size, size});
    return ranges;
  }
  const auto shape = options.shapes.find(name);
  return shape == options.shapes.end() ? std::nullopt : std::optional(shape->second);
}

std::string dim_name(const ValueDef& input, size_t axis) {
  return axis < input.dim_names.size() ? input.dim_names[axis] : "";
}

// As 1x3x<height>x<width>.
std::string pattern(const ValueDef& input, const Ints& sizes) {
  std::string text;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::string name = dim_name(input, axis);
    text += axis == 0 ? "" : "x";
    text += sizes[axis] >= 0 ? std::to_string(sizes[axis]) : fmt::format("<{}>", name.empty() ? "size" : name);
  }
  return sizes.empty() ? "scalar" : text;
}

class Binder {
 public:
  Binder(Graph& graph, const Sharing& sharing) : graph_(graph), sharing_(sharing) {}

  Shape from_user(const ValueDef& input, const Ranges& ranges) {
    Shape shape;
    for (size_t axis = 0; axis < ranges.size(); ++axis) shape.push_back(dimension(dim_name(input, axis), ranges[axis]));
    const auto fits = [](int64_t declared, const Dim& given) { return declared < 0 || given == declared; };
    if (input.sizes && !std::ranges::equal(*input.sizes, shape, fits)) {
      fail("expected shape {}, found {}", pattern(input, *input.sizes), describe(shape));
    }
    return shape;
  }

  // A free dimension takes the size of its namesake in another input; a batch is otherwise 1.
  Shape from_model(const ValueDef& input) {
    if (!input.sizes) fail("the model gives no shape; pass one, as in --shape {}=1x3x224x224", input.name);
    Shape shape = to_shape(*input.sizes);
    Ints suggested = *input.sizes;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (suggested[axis] >= 0) continue;
      const std::string name = dim_name(input, axis);
      if (const auto bound = named_.find(name); bound != named_.end()) {
        shape[axis] = bound->second;
      } else if ((axis == 0 && shape.size() > 1) || name.starts_with("batch")) {
        shape[axis] = dimension(name, {1, 1});
      }
      suggested[axis] = shape[axis].bound();
    }
    if (std::ranges::count(suggested, -1) > 0) {
      fail("it has free dimensions; pass --shape {}={}, with a size or a range such as 1..512 for each", input.name,
           pattern(input, suggested));
    }
    return shape;
  }

 private:
  Dim dimension(const std::string& name, SizeRange range) {
    if (range.low < 0 || range.low > range.high) fail("{}..{} is not a range of sizes", range.low, range.high);
    Dim dim = range.low;
    if (range.low != range.high) {
      const bool alone = !sharing_.by_range && name.empty();
      const std::tuple key(sharing_.by_range ? "" : name, range.low, range.high);
      if (alone || !extents_.contains(key)) extents_[key] = new_extent(range);
      dim = extents_[key];
    }
    if (!name.empty()) named_.emplace(name, dim);
    return dim;
  }

  // It takes up a slot even if it is shared, so that slots keep their numbers.
  Dim new_extent(SizeRange range) {
    const Dim own = graph_.new_extent(range.low, range.high);
    std::set<int> equal{own.slot()};
    for (size_t before = 0; std::exchange(before, equal.size()) < equal.size();) {
      for (const auto& [a, b] : sharing_.equal_slots) {
        if (equal.contains(a) || equal.contains(b)) equal.insert({a, b});
      }
    }
    made_.push_back(own);
    return *std::ranges::find_if(made_, [&](const Dim& first) {
      return equal.contains(first.slot()) && first.low() == range.low && first.bound() == range.high;
    });
  }

  Graph& graph_;
  const Sharing& sharing_;
  std::vector<Dim> made_;
  std::map<std::string, Dim> named_;
  std::map<std::tuple<std::string, int64_t, int64_t>, Dim> extents_;
};

template <class Map>
void check_names(const Map& given, const std::vector<ValueDef>& inputs) {
  for (const auto& entry : given) {
    if (std::ranges::count(inputs, entry.first, &ValueDef::name) > 0) continue;
    std::string names;
    for (const ValueDef& input : inputs) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", input.name);
    fail("there is no input '{}'; the inputs are {}", entry.first, names);
  }
}

}  // namespace

void add_inputs(Graph& graph, const std::vector<ValueDef>& inputs, const ImportOptions& options,
                const Sharing& sharing) {
  check_names(options.shapes, inputs);
  check_names(options.values, inputs);
  Binder binder(graph, sharing);
  graph.inputs.resize(inputs.size());
  std::string faults;
  // The user's shapes come first, since they bind names for the rest.
  for (const bool given : {true, false}) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueDef& declared = inputs[i];
      const std::optional<Ranges> ranges = given_shape(declared.name, options);
      if (ranges.has_value() != given) continue;
      try {
        if (!declared.dtype) fail("{}", declared.unsupported.empty() ? "it has no type" : declared.unsupported);
        const auto value = options.values.find(declared.name);
        if (value != options.values.end() && value->second.dtype() != declared.dtype) {
          fail("expected {}, found {}", name_of(*declared.dtype), name_of(value->second.dtype()));
        }
        const Shape shape = ranges ? binder.from_user(declared, *ranges) : binder.from_model(declared);
        graph.inputs[i] = {declared.name, input(*declared.dtype, shape)};
      } catch (const Error& error) {
        faults += fmt::format("{}input '{}': {}", faults.empty() ? "" : "\n  ", declared.name, error.what());
      }
    }
  }
  if (!faults.empty()) throw Error(faults);
}

}  // namespace ingot::onnx
