#include "import/tflite/variables.h"

#include <algorithm>
#include <utility>

namespace ingot::tfl {
namespace {

// Its own inverse.
Value flip_bits(const Value& x, const Value& mask) {
  const Tensor data = constant_of(mask).value_or(Tensor());
  if (std::ranges::all_of(data.bytes(), [](std::byte byte) { return byte == std::byte{0}; })) return x;
  if (is_integer(x->dtype) || x->dtype == DType::Bool) return binary(Fn::Xor, x, mask);
  const DType bits = x->dtype == DType::F32 ? DType::I32 : x->dtype == DType::F64 ? DType::I64 : DType::I16;
  return bitcast(binary(Fn::Xor, bitcast(x, bits), bitcast(mask, bits)), x->dtype);
}

}  // namespace

void Variables::set_initial_value(const std::string& name, const Encoded& value) {
  if (!is_constant(value.value)) fail("the initial value of variable '{}' is not a constant", name);
  if (variables_.contains(name)) fail("variable '{}' is used before its initialisation", name);
  initial_values_.insert_or_assign(name, value);
}

Value Variables::get_initial_value(const std::string& name, const Encoding& encoding,
                                   const Shape& default_shape) const {
  const auto initial = initial_values_.find(name);
  if (initial != initial_values_.end()) return requantize(initial->second, encoding);
  return make_zeros(encoding, default_shape);
}

Variables::Variable& Variables::find_or_declare(const std::string& name, const Encoding& encoding,
                                                const Shape& default_shape) {
  if (!variables_.contains(name)) {
    const Value initial = get_initial_value(name, encoding, default_shape);
    if (!is_static(initial->shape)) fail("variable '{}' has the varying shape {}", name, describe(initial->shape));
    const OriginScope origin(name);  // Identifies the state across the networks of a session.
    const Value state = input(initial->dtype, initial->shape);
    const Value value = flip_bits(state, initial);
    variables_.emplace(name, Variable{encoding, initial, state, value, value});
  }
  return variables_.at(name);
}

Value Variables::read(const std::string& name, const Encoding& encoding, const Shape& default_shape) {
  const Variable& variable = find_or_declare(name, encoding, default_shape);
  return requantize({variable.encoding, variable.latest}, encoding);
}

void Variables::write(const std::string& name, const Encoded& value) {
  Variable& variable = find_or_declare(name, value, value.value->shape);
  const Value& old = variable.latest;
  if (old->dtype != value.value->dtype || old->shape != value.value->shape) {
    fail("variable '{}' is {} {}, but is given {} {}", name, name_of(old->dtype), describe(old->shape),
         name_of(value.value->dtype), describe(value.value->shape));
  }
  variable.latest = requantize(value, variable.encoding);
}

Variables::Snapshot Variables::take_snapshot() const {
  Snapshot snapshot;
  for (const auto& [name, variable] : variables_) snapshot[name] = variable.latest;
  return snapshot;
}

Variables::Snapshot Variables::roll_back(const Snapshot& snapshot) {
  Snapshot written;
  for (auto& [name, variable] : variables_) {
    const Value& previous = snapshot.contains(name) ? snapshot.at(name) : variable.at_run_start;
    if (variable.latest != previous) written[name] = std::exchange(variable.latest, previous);
  }
  return written;
}

std::vector<State> Variables::states() const {
  std::vector<State> states;
  for (const auto& [name, variable] : variables_) {
    states.push_back({variable.state, flip_bits(variable.latest, variable.initial)});
  }
  return states;
}

}  // namespace ingot::tfl
