#include "codegen/emit/step_writer.h"

#include <algorithm>

#include "codegen/emit/expression.h"
#include "codegen/select/kernel.h"
#include "graph/build.h"

namespace ingot {
namespace {

// Below this, meeting at a barrier and moving data between cores cost more than sharing saves.
constexpr double kParallelCycles = 6000;

int operations_of(const Group& group) {
  int operations = 0;
  for (const Value& member : group.members) operations += is_transcendental(*member) ? 16 : 1;
  return operations;
}

bool goes_lane_by_lane(const Value& x) {
  return x->is(Fn::Div) || x->is(Fn::Rem) || x->is(Fn::LeadingZeros) || x->as<op::Gather>();
}

}  // namespace

double cycles_of(const Step& step, const Target& target) {
  const Group& group = step.group;
  const double vectors =
      static_cast<double>(count_of(bounds_of(group.space))) / std::max(target.isa->vector_bytes / 4, 1);
  return vectors * (operations_of(group) + 4) / 2 + (group.call ? group.call->as<op::Call>()->kernel->cycles() : 0);
}

StepWriter::StepWriter(const Step& step, const Schedule& schedule, const Target& target, int64_t strip_rows)
    : step_(step),
      schedule_(schedule),
      target_(target),
      strip_rows_(strip_rows),
      parallel_(target.threaded && step.kind == Step::Kind::Compute && !step.root->as<op::Scatter>() &&
                (step.strip || cycles_of(step, target) > kParallelCycles)) {}

bool StepWriter::may_read_past(const Value& operand) const {
  const auto home = schedule_.buffers.at(access_of(operand).buffer).home;
  return home == MemoryBlock::Home::Arena || home == MemoryBlock::Home::Fast;
}

bool StepWriter::is_aligned(const Value& operand, int64_t elements) const {
  const Access& access = access_of(operand);
  const auto divides = [&](const Dim& distance) { return distance % elements == 0; };
  return may_read_past(operand) && divides(access.offset) &&
         std::all_of(access.strides.begin(), access.strides.end() - 1, divides);
}

std::string StepWriter::pointer(const Value& operand) {
  bool follows_images = operand->rank() == std::ssize(step_.group.space);
  if (const Value& call = step_.group.call) {
    const auto place = std::ranges::find(call->inputs, operand);
    if (place != call->inputs.end())
      follows_images = call->as<op::Call>()->kernel->follows_images(place - call->inputs.begin());
  }
  return pointer(access_of(operand), operand->dtype, false, follows_images);
}

std::string StepWriter::pointer(const Access& access, DType dtype, bool written, bool follows_images) {
  const bool fixed = access.offset.is_static();
  Parameter parameter{access.buffer, fixed ? access.offset.value() : 0, dtype, written};
  if (step_.strip && follows_images)
    parameter.image_strides = {access.strides.begin(), access.strides.begin() + step_.strip->axis};
  // A step that works in place reads and writes through one pointer, as `restrict` requires.
  parameter.written = written || (access == step_.target && dtype == step_.root->dtype);
  const auto index = std::ranges::find(parameters_, parameter) - parameters_.begin();
  if (index == std::ssize(parameters_)) parameters_.push_back(parameter);
  return fixed ? fmt::format("p{}", index) : fmt::format("(p{} + {})", index, access.offset.text());
}

std::string StepWriter::scalar(const Value& operand) {
  if (const auto known = constant_of(operand)) return element_text(*known, 0);
  const Access& access = access_of(operand);
  return access.buffer == Access::kComputed ? access.offset.text() : "*" + pointer(operand);
}

std::string StepWriter::share(const Dim& size, int64_t granule) const {
  return parallel_ ? fmt::format("w.share({}, {})", size.text(), granule) : fmt::format("Range{{0, {}}}", size.text());
}

std::string StepWriter::share_rows(const Dim& size, int64_t granule) const {
  if (!step_.strip || step_.totals != Access::kComputed) return share(size, granule);
  return fmt::format("Range{{w.strip.begin * {0}, w.strip.end * {0}}}",
                     size.value() / count_of(std::span(step_.group.space).first(step_.strip->axis + 1)).value());
}

std::optional<std::pair<int, int>> StepWriter::element_sizes() const {
  int narrowest = size_of(step_.root->dtype);
  int widest = narrowest;
  bool floats = false;
  for (const Value& member : step_.group.members) {
    floats = floats || is_float(member->dtype);
    widest = std::max(widest, size_of(member->dtype));
    for (size_t index = 0; index < member->inputs.size(); ++index) {
      const DType type = member->inputs[index]->dtype;
      if (!reads_in_registers(*member, index) || member->as<op::Gather>()) continue;
      floats = floats || (is_float(type) && !member->is(Fn::Bitcast));
      widest = std::max(widest, size_of(type));
    }
  }
  if (target_.isa->vector_bytes == 0 || (floats && !target_.isa->vector_floats)) return std::nullopt;
  if (target_.isa->whole_vectors && (widest == 8 || std::ranges::any_of(step_.group.members, goes_lane_by_lane))) {
    return std::nullopt;
  }
  return std::pair{narrowest, widest};
}

int StepWriter::lanes() const {
  const auto sizes = element_sizes();
  return sizes ? std::min(target_.isa->vector_bytes / sizes->first, wide_lanes()) : 1;
}

int StepWriter::wide_lanes() const {
  constexpr int kLongWork = 40;
  const auto sizes = element_sizes();
  if (!sizes) return 1;
  if (target_.isa->whole_vectors) return target_.isa->vector_bytes / sizes->first;
  const bool long_work = operations_of(step_.group) > kLongWork && sizes->first > 1;
  return target_.isa->vector_bytes / sizes->second * (long_work ? 1 : target_.isa->vectors_at_once);
}

bool StepWriter::has_short_epilogue() const {
  constexpr int kShortWork = 10;
  return operations_of(step_.group) <= kShortWork;
}

Values StepWriter::loaded_operands() const {
  Values operands;
  for (const Value& member : step_.group.members) {
    for (const Value& x : member == step_.group.call ? Values{} : member->inputs) {
      if (step_.operands.contains(x->serial) && std::ranges::find(operands, x) == operands.end()) operands.push_back(x);
    }
  }
  return operands;
}

bool StepWriter::can_wrap() const {
  const Nest nest(step_, Nest::Order::RowAndColumn);
  if (nest.sizes.size() != 2 || !nest.sizes[1].is_static() || wide_lanes() == 1) return false;
  const Shape dense{nest.sizes[1], 1};
  return nest.along_axes(step_.target.strides) == dense && std::ranges::all_of(loaded_operands(), [&](const Value& x) {
           const Shape strides = nest.along_axes(access_of(x).strides);
           return access_of(x).buffer != Access::kComputed &&
                  (strides == dense || strides == Shape{0, 1} || strides == Shape{0, 0});
         });
}

void StepWriter::fetch_ahead(const Nest& nest, const Access& access, DType dtype) {
  constexpr int64_t kRowsAhead = 16;
  constexpr int kLineBytes = 64;
  if (!target_.threaded || !target_.isa->vector_floats || access.buffer == Access::kComputed) return;
  const Shape strides = nest.along_axes(access.strides);
  const MemoryBlock& buffer = schedule_.buffers[access.buffer];
  if (strides.size() != 2 || strides[0] == 0 || strides[1] != 1 || buffer.home == MemoryBlock::Home::Fast ||
      buffer.bytes < target_.cache_bytes / 2) {
    return;
  }
  line("for (int i = 0; i < N; i += {}) __builtin_prefetch({} + ptrdiff_t(row + {}) * {} + column + i);",
       kLineBytes / size_of(dtype), pointer(access, dtype, false), kRowsAhead, strides[0].text());
}

void StepWriter::write_epilogue(bool wraps) {
  const Value& call = step_.group.call;
  // The last axis is the column, whatever its size; the others make up the row.
  const Nest nest(step_, Nest::Order::RowAndColumn);
  Expressions expressions(*this, nest);
  for (const Value& x : wraps ? loaded_operands() : Values{}) {
    if (nest.along_axes(access_of(x).strides) != Shape{0, 1} || uniform_of(x)) continue;
    const std::string name = expressions.fresh_name();
    line("const Cycle<{}, {}, {}> {}({});", type_text(x->dtype), nest.sizes[1].text(), wide_lanes(), name, pointer(x));
    expressions.bind_value(x, name + ".at<N>(column)");
  }
  open("const auto epilogue = [&]<int N>(Vec<{}, N> sums, int row, int column, int count) INGOT_LAMBDA",
       type_text(call->dtype));
  const size_t column = nest.sizes.size() - 1;
  for (size_t axis = 0; axis < column; ++axis) {
    expressions.bind_axis(axis, coordinate_text("row", std::span(nest.sizes).first(column), axis));
  }
  expressions.bind_vector_axis(column, "column");
  expressions.bind_value(call, "sums");
  for (const Value& x : loaded_operands()) {
    if (!x->known) fetch_ahead(nest, access_of(x), x->dtype);
  }
  fetch_ahead(nest, step_.target, step_.root->dtype);
  expressions.store(step_.root);
  close(";");
}

}  // namespace ingot
