// Sequences and optionals exist only while compiling, as lists of tensors.
#include "graph/validate.h"
#include "import/lower/movement.h"
#include "import/onnx/operators.h"

namespace ingot::onnx {
namespace {

constexpr int64_t kMaxLength = 1 << 16;

Item sequence_of(Items elements) { return {.is_sequence = true, .elements = std::move(elements)}; }

const Items& elements(const Call& c) {
  if (!c.item(0).is_sequence) fail("input 0: expected a sequence, found a tensor");
  return c.item(0).elements;
}

// One of `count` places, from an input; the last by default.
int64_t position(const Call& c, size_t index, int64_t count) {
  const int64_t length = std::ssize(elements(c));
  const int64_t given = c.has(index) ? c.known_int(index) : count - 1;
  if (given < -length || given >= count) fail("position {} is outside a sequence of {}", given, length);
  return given < 0 ? given + length : given;
}

Item insert(const Call& c) {
  Items items = elements(c);
  items.insert(items.begin() + position(c, 2, std::ssize(items) + 1), {c[1], c.type(1)});
  return sequence_of(items);
}

Item erase(const Call& c) {
  Items items = elements(c);
  items.erase(items.begin() + position(c, 1, std::ssize(items)));
  return sequence_of(items);
}

Item element_at(const Call& c) {
  const Items& items = elements(c);
  if (is_constant(c[1])) return items[position(c, 1, std::ssize(items))];
  return {take(lower::stack(values_of(items), 0), reshape(c[1], {}), 0), items[0].type};
}

Item split_to_sequence(const Call& c) {
  const int axis = c.axis(c[0], 0);
  const int64_t length = c[0]->dim(axis).value();
  Ints sizes = c.has(1) ? c.known_ints(1) : Ints{1};
  if (!c.has(1) || c[1]->rank() == 0) {
    const int64_t chunk = std::min(sizes[0], kMaxElements);
    if (chunk < 1 || length / chunk > kMaxLength) fail("parts must not be empty, nor more than {}", kMaxLength);
    sizes.assign(length / chunk, chunk);
    if (length % chunk != 0) sizes.push_back(length % chunk);
  }
  Items items;
  Dim start = 0;
  for (const int64_t size : sizes) {
    const Value piece = slice(c[0], axis, start, size);
    items.push_back({c.has(1) || c.flag("keepdims", true) ? piece : squeeze(piece, axis), c.type(0)});
    start = start + size;
  }
  return sequence_of(items);
}

Item concat_from_sequence(const Call& c) {
  const Values parts = values_of(elements(c));
  const bool stacks = c.flag("new_axis");
  const int axis = normalize_axis(c.integer("axis"), parts.at(0)->rank() + (stacks ? 1 : 0));
  return {stacks ? lower::stack(parts, axis) : concat(parts, axis), elements(c)[0].type};
}

Items sequence_map(const Call& c) {
  const GraphDef& body = c.subgraph("body");
  Items results(body.outputs.size(), sequence_of({}));
  for (size_t i = 0; i < elements(c).size(); ++i) {
    Items arguments;
    for (const Item& input : c.items()) arguments.push_back(input.is_sequence ? input.elements.at(i) : input);
    const Items outputs = c.context().run(body, arguments);
    for (size_t k = 0; k < outputs.size(); ++k) results[k].elements.push_back(outputs[k]);
  }
  return results;
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Optional", [](const Call& c) { return c.has(0) ? c.item(0) : Item(); }},
      {"OptionalGetElement", [](const Call& c) { return c.item(0); }},
      {"OptionalHasElement", [](const Call& c) { return scalar(DType::Bool, c.has(0) ? 1 : 0); }},
      {"SequenceAt", element_at},
      {"SequenceConstruct", [](const Call& c) { return sequence_of(c.items()); }},
      {"SequenceEmpty", [](const Call&) { return sequence_of({}); }},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", [](const Call& c) { return dim_value(std::ssize(elements(c))); }},
      {"SequenceMap", sequence_map},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace ingot::onnx
