#include "codegen/schedule/chainer.h"

#include <algorithm>
#include <functional>

#include "codegen/select/kernel.h"

namespace ingot {
namespace {

using Home = MemoryBlock::Home;

bool reduces_rows(const Step& step, int axis) { return std::ranges::binary_search(step.group.reduced, axis); }

// Whether the step can make any rows of one image by themselves, or take them into a running reduction.
bool works_by_rows(const Step& step, int axis, const Target& target) {
  const Group& group = step.group;
  if (step.kind != Step::Kind::Compute || step.root->as<op::Scatter>()) return false;
  if (std::ssize(group.space) < axis + 2 || !is_static(group.space) || group.space[axis] == 1) return false;
  if (count_of(group.space) == 0) return false;
  if (!step.target.offset.is_static() || !is_static(step.target.strides)) return false;
  const bool has_images = count_of(images_of(step, axis)) != 1;
  const auto is_gather = [](const Value& member) { return member->as<op::Gather>() != nullptr; };
  if (has_images &&
      (std::ranges::any_of(group.members, is_gather) || !std::ranges::all_of(step.operands, [](const auto& operand) {
         return operand.second.buffer != Access::kComputed && is_static(operand.second.strides);
       }))) {
    return false;
  }
  if (const Kernel* kernel = step.kernel()) return kernel->window() && kernel->row_axis(*group.call) == axis;
  // In a chain, loops follow the axes, not the target.
  if (!has_adjacent_columns(step.target, step.root->shape)) return false;
  if (group.reduced.empty() || group.reduced[0] > axis) return true;
  // Row tiles add to a carried float sum without compensation.
  constexpr int64_t kMaxCarriedFloatRows = 256;
  const auto is_float_reduction = [](const Value& x) { return is_reduction(x) && is_float(x->dtype); };
  if (group.space[axis].bound() > kMaxCarriedFloatRows && std::ranges::any_of(group.members, is_float_reduction))
    return false;
  return !target.threaded && !has_images && group.space.size() == 4 && axis == 1 &&
         step.root->shape == Shape{1, 1, 1, group.space[3]} && group.space[3].value() > 1 &&
         is_dense(step.target, step.root->shape) && std::ranges::count_if(group.members, is_reduction) == 1;
}

}  // namespace

Shape images_of(const Step& step, int axis) { return {step.group.space.begin(), step.group.space.begin() + axis}; }

int64_t row_bytes(const Step& step, const StripRows& rows) {
  return step.target.strides[rows.axis].value() * size_of(step.root->dtype);
}

Chainer::Chainer(Schedule& schedule, const Target& target)
    : schedule_(schedule), target_(target), lifetimes_(lifetimes_of(schedule)), writers_(schedule.buffers.size()) {
  for (const Step& step : schedule.steps) {
    if (step.target.buffer != Access::kComputed) ++writers_[step.target.buffer];
  }
}

bool Chainer::is_read_in(int buffer, int first, int last) const {
  return std::any_of(schedule_.steps.begin() + first, schedule_.steps.begin() + last + 1, [&](const Step& step) {
    return std::ranges::any_of(step.operands, [&](const auto& operand) { return operand.second.buffer == buffer; });
  });
}

std::optional<Candidate> Chainer::candidate(int first, int last) const {
  Candidate chain{first, std::vector<StripRows>(last - first + 1)};
  const Step* const steps = schedule_.steps.data();
  const Step* const driven = std::find_if(steps + first, steps + last, std::mem_fn(&Step::kernel));
  const int axis = driven->kernel() ? driven->kernel()->row_axis(*driven->group.call) : 1;
  for (int index = last; index >= first; --index) {
    const Step& step = schedule_.steps[index];
    if (!works_by_rows(step, axis, target_) || (index < last && reduces_rows(step, axis))) return std::nullopt;
    if (images_of(step, axis) != images_of(steps[last], axis)) return std::nullopt;
    if (schedule_.writes_state(step)) return std::nullopt;
    // A step that overwrites what the chain still reads, as a loop's update does, must wait for its end.
    if (is_read_in(step.target.buffer, first, index)) return std::nullopt;
    StripRows& rows = chain.steps[index - first];
    rows.height = step.group.space[axis].value();
    const auto demand = demand_on(index, axis, chain);
    if (!demand) return std::nullopt;
    const int buffer = step.target.buffer;
    if (demand->rate > 0) rows = *demand;
    rows.axis = axis;
    rows.windowed = demand->rate > 0 && schedule_.buffers[buffer].home == Home::Arena &&
                    lifetimes_[buffer].last <= last && step.target.offset == 0 &&
                    is_dense(step.target, step.root->shape);
    if (rows.windowed) continue;
    // The whole image is needed, and each row of it may have only one maker.
    if (demand->rate == 0) rows.rate = ceil_div(rows.height, chain.height());
    rows.lead = std::max({rows.lead, rows.height - rows.rate * chain.height(), int64_t{0}});
    rows.first = std::min<int64_t>(rows.first, 0);
    if (target_.threaded && rows.lead != rows.first) return std::nullopt;
  }
  return chain;
}

int64_t Chainer::window_bytes(const Candidate& chain, int64_t rows) const {
  int64_t most = 0;
  for (int now = chain.first; now <= chain.last(); ++now) {
    int64_t alive = 0;
    for (int index = chain.first; index <= chain.last(); ++index) {
      const StripRows& strip = chain.steps[index - chain.first];
      const Step& step = schedule_.steps[index];
      if (strip.windowed && (strip.kept > 0 || (index <= now && now <= lifetimes_[step.target.buffer].last))) {
        alive += (strip.rate * rows + strip.kept) * row_bytes(step, strip);
      }
    }
    most = std::max(most, alive);
  }
  return most;
}

int64_t Chainer::fitting_rows(const Candidate& chain, int64_t bytes) const {
  int64_t fits = 0;
  for (int64_t step = chain.height(); step > 0;) {
    fits + step <= chain.height() && window_bytes(chain, fits + step) <= bytes ? fits += step : step /= 2;
  }
  return fits;
}

std::optional<int> Chainer::borrowable(const Candidate& chain) const {
  const Step& head = schedule_.steps[chain.first];
  const Step& tail = schedule_.steps[chain.last()];
  const StripRows& rows = chain.steps.back();
  if (target_.threaded || !head.group.call || rows.axis != 1 || tail.group.space[0] != 1 || reduces_rows(tail, 1))
    return std::nullopt;
  const Value& image = head.group.call->inputs[0];
  const Access& source = head.access_of(image);
  const MemoryBlock& result = schedule_.buffers[tail.target.buffer];
  const bool fits = source.buffer != Access::kComputed && schedule_.buffers[source.buffer].takes_arena() &&
                    lifetimes_[source.buffer].last == chain.first && source.offset == 0 &&
                    is_dense(source, image->shape) && std::ranges::count(head.buffers(), source.buffer) == 1 &&
                    result.home == Home::Arena && result.bytes <= schedule_.buffers[source.buffer].bytes &&
                    writers_[tail.target.buffer] == 1 && lifetimes_[tail.target.buffer].last > chain.last() &&
                    tail.target.offset == 0 && is_dense(tail.target, tail.root->shape);
  // An epilogue would read it row for row, and not through the window.
  const auto reads_image = [&](const Value& member) { return std::ranges::count(member->inputs, image) > 0; };
  if (!fits || std::ranges::count_if(head.group.members, reads_image) > 1) return std::nullopt;
  const Window window = head.group.call->as<op::Call>()->kernel->window().value();
  const StripRows& made = chain.steps.front();
  const int64_t source_row_bytes = source.strides[1].value() * size_of(image->dtype);
  for (int64_t cursor = 1; cursor < chain.height() && made.rate * cursor + made.lead < made.height; ++cursor) {
    const int64_t spent = (made.rate * cursor + made.lead) * window.stride[0] - window.pad_before[0];
    if (cursor * row_bytes(tail, rows) > spent * source_row_bytes) return std::nullopt;
  }
  return source.buffer;
}

void Chainer::apply(const Candidate& chain, int64_t rows) {
  const std::optional<int> borrowed = borrowable(chain);
  for (int index = chain.first; index <= chain.last(); ++index) {
    Step& step = schedule_.steps[index];
    const StripRows& strip = step.strip.emplace(chain.steps[index - chain.first]);
    if (strip.windowed) {
      schedule_.buffers[step.target.buffer] = {target_.threaded ? Home::Fast : Home::Arena,
                                               (strip.rate * rows + strip.kept) * row_bytes(step, strip)};
    } else if (reduces_rows(step, strip.axis)) {
      step.totals = static_cast<int>(schedule_.buffers.size());
      const Value& totals = *std::ranges::find_if(step.group.members, is_reduction);
      schedule_.buffers.push_back({Home::Arena, count_of(totals->shape).value() * size_of(totals->dtype)});
    }
  }
  schedule_.chains.push_back({chain.first, chain.last(), rows, borrowed});
}

std::optional<Window> Chainer::window_over(const Step& writer, const Step& reader, const Value& operand, int axis,
                                           bool slides) const {
  const Access& access = reader.access_of(operand);
  const Access& made = writer.target;
  if (writers_[made.buffer] != 1 || operand->rank() < axis + 2 || !access.offset.is_static() ||
      !is_static(access.strides))
    return std::nullopt;
  int64_t reach = access.offset.value() - made.offset.value();
  for (int inner = axis + 1; inner < operand->rank() && reach >= 0; ++inner) {
    const int64_t stride = access.strides[inner].value();
    reach = stride < 0 ? -1 : reach + stride * (operand->dim(inner).value() - 1);
  }
  for (int outer = 0; outer <= axis; ++outer) {
    if (operand->dim(outer) != writer.root->dim(outer) || access.strides[outer] != made.strides[outer])
      return std::nullopt;
  }
  if (reach < 0 || reach >= made.strides[axis].value() || !is_dense(made, writer.root->shape)) return std::nullopt;
  return slides ? reader.group.call->as<op::Call>()->kernel->window() : Window{};
}

std::optional<StripRows> Chainer::demand_on(int index, int axis, const Candidate& chain) const {
  const Step& writer = schedule_.steps[index];
  StripRows demand{writer.group.space[axis].value(), 0};
  int64_t oldest = 0;
  for (int later = index + 1; later <= chain.last(); ++later) {
    const Step& reader = schedule_.steps[later];
    const StripRows& rows = chain.steps[later - chain.first];
    bool by_rows = true;
    const auto note = [&](const Value& operand, bool pointwise, bool slides) {
      const auto found = reader.operands.find(operand->serial);
      if (found == reader.operands.end() || found->second.buffer != writer.target.buffer) return;
      const auto window = pointwise || slides ? window_over(writer, reader, operand, axis, slides) : std::nullopt;
      by_rows = by_rows && window && (demand.rate == 0 || demand.rate == rows.rate * window->stride[0]);
      if (!by_rows) return;
      const int64_t stride = window->stride[0];
      const int64_t pad = window->pad_before[0];
      const StripRows mine{demand.height, rows.rate * stride, (rows.lead - 1) * stride + window->span(0) - pad,
                           rows.first * stride - pad};
      if (demand.rate == 0) oldest = (demand = mine).lead;
      demand.lead = std::max(demand.lead, mine.lead);
      demand.first = std::min(demand.first, mine.first);
      oldest = std::min(oldest, rows.lead * stride - pad);
    };
    if (reader.group.members.empty()) note(reader.root, true, false);
    for (const Value& member : reader.group.members) {
      for (size_t i = 0; i < member->inputs.size(); ++i) {
        note(member->inputs[i], reads_in_registers(*member, i), member->as<op::Call>() && i == 0);
      }
    }
    if (!by_rows) return std::nullopt;
  }
  demand.kept = demand.lead - oldest;
  return demand;
}

}  // namespace ingot
