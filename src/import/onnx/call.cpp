#include "import/onnx/call.h"

#include <algorithm>

#include "graph/validate.h"
#include "import/import.h"
#include "import/lower/math.h"

namespace ingot::onnx {

Item Item::of(const Value& stored) { return {lower::decode(stored), stored->dtype, stored}; }

Item Item::converted(const Value& x, DType to, const lower::Encoding& how) { return of(lower::encode(x, to, how)); }

Value Item::as_stored() const {
  return stored && stored->dtype == own_type() ? stored : lower::encode(value, own_type(), {.saturate = false});
}

Items items_of(const Values& values) {
  Items items;
  for (const Value& value : values) items.push_back({value});
  return items;
}

Values values_of(const Items& items) {
  Values values;
  for (const Item& item : items) {
    if (!item.value) fail("expected a tensor, found {}", item.is_sequence ? "a sequence" : "nothing");
    values.push_back(item.value);
  }
  return values;
}

Call::Call(Context& context, int64_t opset, Items inputs, Attributes attributes, Names outputs)
    : context_(&context),
      opset_(opset),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      outputs_(std::move(outputs)) {}

const Item& Call::item(size_t index) const {
  if (!has(index)) fail("input {} is missing", index);
  return inputs_[index];
}

Value Call::operator[](size_t index) const {
  if (item(index).is_sequence) fail("input {}: expected a tensor, found a sequence", index);
  return inputs_[index].value;
}

DType Call::type(size_t index) const { return item(index).type.value_or((*this)[index]->dtype); }

void Call::require_known(const Value& x, std::string_view what) const {
  if (is_constant(x)) return;
  const Names inputs = context_->inputs_deciding(x);
  if (inputs.empty()) fail("{} must be known while compiling, but depends on the data or on a free dimension", what);
  throw NeedsValues(fmt::format("{} must be known while compiling, and depends on the value of '{}'", what, inputs[0]),
                    inputs);
}

Tensor Call::known(size_t index) const {
  require_known((*this)[index], fmt::format("input {}", index));
  if (const int64_t count = count_of((*this)[index]->shape).value(); count > kMaxListElements) {
    fail("input {} lists {} numbers; the limit is {}", index, count, kMaxListElements);
  }
  return constant_of((*this)[index]).value();
}

Shape Call::dims_in(const Value& integers, std::string_view what) const {
  if (!is_constant(integers) && !context_->inputs_deciding(integers).empty()) require_known(integers, what);
  return context_->sizes().of(integers);
}

bool Call::depends_on_data(size_t index) const {
  const Value x = (*this)[index];
  return !is_constant(x) && !dims_of(x) && context_->inputs_deciding(x).empty();
}

template <class T>
const T& Call::attribute(std::string_view name, std::string_view kind) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) fail("the attribute '{}' is missing", name);
  if (!std::holds_alternative<T>(found->second)) fail("the attribute '{}' must be {}", name, kind);
  return std::get<T>(found->second);
}

int64_t Call::integer(std::string_view name) const { return attribute<int64_t>(name, "an integer"); }

bool Call::flag(std::string_view name, bool fallback) const {
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) fail("the attribute '{}' must be 0 or 1, but is {}", name, value);
  return value == 1;
}

double Call::real(std::string_view name) const { return attribute<double>(name, "a float"); }
std::string Call::text(std::string_view name) const { return attribute<std::string>(name, "a string"); }
Ints Call::ints(std::string_view name) const { return attribute<Ints>(name, "a list of integers"); }
Names Call::texts(std::string_view name) const { return attribute<Names>(name, "a list of strings"); }
Tensor Call::tensor(std::string_view name) const { return attribute<LazyTensor>(name, "a tensor")(); }
const GraphDef& Call::subgraph(std::string_view name) const { return *attribute<Subgraph>(name, "a graph"); }

std::vector<double> Call::reals(std::string_view name) const {
  return attribute<std::vector<double>>(name, "a list of floats");
}

DType Call::dtype(std::string_view name, DType fallback) const {
  return integer(name, 0) == 0 ? fallback : dtype_numbered(integer(name));
}

Ints Call::ints_from(std::string_view name, size_t index) const {
  return has(index) ? known_ints(index) : ints(name, {});
}

Call Call::with(const Values& inputs) const { return {*context_, opset_, items_of(inputs), attributes_, outputs_}; }

Call Call::with(const std::string& name, Attribute value) const {
  Call call = *this;
  call.attributes_[name] = std::move(value);
  return call;
}

Call Call::at_opset(int64_t opset) const { return {*context_, opset, inputs_, attributes_, outputs_}; }

Call Call::without_attributes() const { return {*context_, opset_, inputs_, {}, outputs_}; }

std::vector<int> normalize_axes(const Ints& axes, int rank) {
  std::vector<int> normal;
  for (const int64_t axis : axes) {
    const int next = normalize_axis(axis, rank);
    if (std::ranges::find(normal, next) != normal.end()) fail("axis {} is given twice", axis);
    normal.push_back(next);
  }
  return normal;
}

std::vector<int> axes_or_all(const Ints& axes, int rank) {
  return axes.empty() ? lower::axis_range(0, rank) : normalize_axes(axes, rank);
}

}  // namespace ingot::onnx
