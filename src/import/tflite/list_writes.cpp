#include "import/tflite/list_writes.h"

#include "import/lower/movement.h"
#include "import/tflite/subgraph.h"

namespace ingot::tfl {
namespace {

// Whether a slice takes all of the list along each axis after the first.
bool takes_whole_rows(const Layer& slice) {
  const Value list = slice.input(0);
  for (int axis = 1; axis < list->rank(); ++axis) {
    const auto size = uniform_of(lower::element_at(slice.input(2), axis));
    if (uniform_of(lower::element_at(slice.input(1), axis)) != 0) return false;
    if (size != -1 && size != list->dim(axis).value()) return false;
  }
  return true;
}

}  // namespace

ListWrites::ListWrites(const ModelFile& file, const Subgraph& subgraph) {
  const auto operators = list_of<const Operator*>(subgraph.operators());
  std::map<int, int> uses;
  std::map<int, const Operator*> slices;  // By their results.
  for (const int output : list_of<int>(subgraph.outputs())) ++uses[output];
  for (const Operator* op : operators) {
    const auto inputs = list_of<int>(op->inputs());
    const auto outputs = list_of<int>(op->outputs());
    for (const int input : inputs) ++uses[input];
    if (file.operator_name(*op) == "SLICE" && inputs.size() == 3 && outputs.size() == 1) slices[outputs[0]] = op;
  }
  const auto is_varying_slice = [&](int result, int operand) {
    return slices.contains(result) && uses[result] == 1 &&
           !file.is_constant(entry_of(subgraph.tensors(), slices[result]->inputs()->Get(operand), "tensor"));
  };
  for (const Operator* op : operators) {
    const auto parts = list_of<int>(op->inputs());
    if (file.operator_name(*op) != "CONCATENATION" || parts.size() != 3) continue;
    if (!is_varying_slice(parts[0], 2) || !is_varying_slice(parts[2], 1)) continue;
    const Operator* head = slices[parts[0]];
    const Operator* tail = slices[parts[2]];
    if (head->inputs()->Get(0) != tail->inputs()->Get(0)) continue;
    writes_[op] = {head, tail};
    slices_.insert({head, tail});
  }
}

Value ListWrites::lower(const Layer& layer) const {
  const auto found = writes_.find(&layer.op);
  if (found == writes_.end()) return nullptr;
  const Layer head(layer.scope, *found->second.first);
  const Layer tail(layer.scope, *found->second.second);
  const Value list = head.input(0);
  const Value rows = with_rank(layer.input(1), list->rank());
  const auto first_of = [](const Value& vector) { return cast(lower::element_at(vector, 0), DType::I64); };
  if (normalize_axis(layer.options<ConcatenationOptions>().axis(), list->rank()) != 0 || !takes_whole_rows(head) ||
      !takes_whole_rows(tail) || uniform_of(first_of(head.input(1))) != 0 ||
      uniform_of(first_of(tail.input(2))) != -1) {
    fail("inside a loop, slices of varying size can only surround new rows of a list");
  }
  // If the list would change its length, the index is out of range and the run fails.
  const Value start = first_of(head.input(2));
  const Value keeps_length = equal(first_of(tail.input(1)), start + dim_value(rows->dim(0)));
  const Value places = select(keeps_length, start, dim_value(list->dim(0))) + lower::positions_along(rows->shape, 0);
  return lower::put_along_axis(list, places, rows, 0, Combine::Replace);
}

}  // namespace ingot::tfl
