// What a lowering sees of one node.
#pragma once

#include "graph/build.h"
#include "graph/error.h"
#include "import/lower/convert.h"
#include "import/lower/sizes.h"
#include "import/onnx/model.h"

namespace ingot::onnx {

// What a name in the model stands for: a tensor, a sequence of a known length, or nothing.
struct Item {
  Value value;                // In the carrier of its type.
  std::optional<DType> type;  // A lowering may leave it out: it is then that of the first input with this carrier.
  Value stored;               // In its own type, if that is at hand.
  bool is_sequence = false;
  std::vector<Item> elements;

  // From a value of any type.
  static Item of(const Value& stored);
  static Item converted(const Value& x, DType to, const lower::Encoding& how = {});
  bool is_present() const { return value || is_sequence; }
  DType own_type() const { return type.value_or(value->dtype); }
  Value as_stored() const;
};
using Items = std::vector<Item>;

// Null values become absent items.
Items items_of(const Values& values);
// Refuses what is not a tensor.
Values values_of(const Items& items);

// The importer's services to a lowering.
class Context {
 public:
  virtual ~Context() = default;
  // Lowers a subgraph here, where it sees the names around the node.
  virtual Items run(const GraphDef& body, const Items& arguments) = 0;
  virtual lower::RunTimeSizes& sizes() = 0;

  Graph& graph() { return sizes().graph(); }
  Names inputs_deciding(const Value& x) { return lower::deciding_inputs(graph(), {x}); }
};

// Every accessor refuses what is missing or of another kind, by name.
class Call {
 public:
  Call(Context& context, int64_t opset, Items inputs, Attributes attributes, Names outputs);

  Context& context() const { return *context_; }
  // The version of the node's domain.
  int64_t opset() const { return opset_; }
  size_t output_count() const { return outputs_.size(); }
  bool wants(size_t output) const { return output < outputs_.size() && !outputs_[output].empty(); }

  // Inputs.
  const Items& items() const { return inputs_; }
  const Item& item(size_t index) const;
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index].is_present(); }
  Value operator[](size_t index) const;
  Value optional(size_t index) const { return has(index) ? (*this)[index] : nullptr; }
  DType type(size_t index) const;

  // Inputs that must be known while compiling. They throw NeedsValues where the model's inputs decide them.
  void require_known(const Value& x, std::string_view what) const;
  Tensor known(size_t index) const;
  Ints known_ints(size_t index) const { return known(index).to_vector<int64_t>(); }
  int64_t known_int(size_t index) const { return known_ints(index).at(0); }
  std::vector<double> known_reals(size_t index) const { return known(index).to_vector<double>(); }
  // These may also be made of run-time extents, or computed by the run.
  Shape dims(size_t index) const { return dims_in((*this)[index], fmt::format("input {}", index)); }
  Shape dims_in(const Value& integers, std::string_view what) const;
  Dim dim(size_t index) const { return dims(index).at(0); }
  // True if only a run can tell the value.
  bool depends_on_data(size_t index) const;

  // Attributes.
  bool has(std::string_view name) const { return attributes_.contains(name); }
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const { return has(name) ? integer(name) : fallback; }
  // Rejects values other than 0 and 1, on which runtimes disagree.
  bool flag(std::string_view name, bool fallback = false) const;
  double real(std::string_view name) const;
  double real(std::string_view name, double fallback) const { return has(name) ? real(name) : fallback; }
  std::string text(std::string_view name) const;
  Ints ints(std::string_view name) const;
  Ints ints(std::string_view name, const Ints& fallback) const { return has(name) ? ints(name) : fallback; }
  std::vector<double> reals(std::string_view name) const;
  Names texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  const GraphDef& subgraph(std::string_view name) const;
  DType dtype(std::string_view name, DType fallback) const;
  // The attribute "axis", as an axis of x.
  int axis(const Value& x, int64_t fallback) const { return normalize_axis(integer("axis", fallback), x->rank()); }
  // What later opsets moved from an attribute to an input; empty if there is neither.
  Ints ints_from(std::string_view name, size_t index) const;

  // The option that a text attribute names; the first by default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) const {
    if (!has(name)) return options.begin()->second;
    for (const auto& [label, option] : options) {
      if (label == text(name)) return option;
    }
    fail("{} '{}' is not supported", name, text(name));
  }

  // This node with other inputs, or with an attribute set, for lowering as another operator.
  Call with(const Values& inputs) const;
  Call with(const std::string& name, Attribute value) const;
  Call at_opset(int64_t opset) const;
  Call without_attributes() const;

 private:
  template <class T>
  const T& attribute(std::string_view name, std::string_view kind) const;

  Context* context_;
  int64_t opset_;
  Items inputs_;
  Attributes attributes_;
  Names outputs_;
};

// Each in [0, rank), none twice.
std::vector<int> normalize_axes(const Ints& axes, int rank);
// The same, but all axes if none are given.
std::vector<int> axes_or_all(const Ints& axes, int rank);

}  // namespace ingot::onnx
