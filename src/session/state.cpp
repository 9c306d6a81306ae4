#include "session/state.h"

#include <algorithm>

#include "codegen/emit/layout.h"

namespace ingot {
namespace {

int64_t get_byte_count(const StateSlot& slot) { return count_of(slot.sizes) * size_of(slot.dtype); }

bool is_initial_value(const Tensor& value) {
  return std::ranges::all_of(value.bytes(), [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

StateLayout compute_state_layout(const Graph& graph, const Target& target) {
  StateLayout layout;
  std::map<std::string, int> name_counts;
  int64_t end_offset = 0;
  for (const State& state : graph.states) {
    const Node& input = *state.current;
    std::string name = input.origin ? *input.origin : "";
    if (const int earlier_count = name_counts[name]++; earlier_count > 0) name += fmt::format(" #{}", earlier_count);
    layout.push_back({name, input.dtype, bounds_of(input.shape), round_up(end_offset, get_buffer_alignment(target))});
    end_offset = layout.back().offset + get_byte_count(layout.back());
  }
  return layout;
}

const StateLayout& StatefulNetwork::get_layout() {
  if (layout_) return *layout_;
  StateLayout layout = compute_layout_();
  ensure(!layout.empty() && layout.back().offset + get_byte_count(layout.back()) == executable_.memory().state,
         "the state layout has the size of the network's state region");
  const os::ForkGuard guard;
  return layout_.emplace(std::move(layout));
}

void StatefulNetwork::read_state(StateValues& values) {
  const std::vector<std::byte> region = executable_.read_state();
  for (const StateSlot& slot : get_layout()) {
    const Tensor& value = values[slot.name] = Tensor(slot.dtype, slot.sizes);
    std::copy_n(region.begin() + slot.offset, value.bytes().size(), value.bytes().begin());
  }
}

void StatefulNetwork::write_state(const StateValues& values) {
  if (values.empty()) return executable_.reset_state();
  std::vector<std::byte> region(executable_.memory().state);
  for (const StateSlot& slot : get_layout()) {
    const auto entry = values.find(slot.name);
    if (entry == values.end() || is_initial_value(entry->second)) continue;
    const Tensor& value = entry->second;
    if (value.dtype() != slot.dtype || value.sizes() != slot.sizes) {
      fail("state '{}' is {} {}, but these inputs need {} {}; call reset_state() to discard it", slot.name,
           name_of(value.dtype()), describe(to_shape(value.sizes())), name_of(slot.dtype),
           describe(to_shape(slot.sizes)));
    }
    std::ranges::copy(value.bytes(), region.begin() + slot.offset);
  }
  executable_.write_state(region);
}

std::vector<Tensor> SessionState::run(const std::shared_ptr<StatefulNetwork>& network, std::span<const Tensor> inputs,
                                      const RunOptions& options) {
  const std::scoped_lock lock(*mutex_);
  if (owner_ != network) {
    StateValues values = saved_values_;
    if (owner_) owner_->read_state(values);
    network->write_state(values);
    replace(network, std::move(values));
  }
  return network->executable().run(inputs, options);
}

void SessionState::reset() {
  const std::scoped_lock lock(*mutex_);
  replace(nullptr, {});
}

// The previous owner and values are destroyed after the guard, since releasing device memory takes locks.
void SessionState::replace(std::shared_ptr<StatefulNetwork> owner, StateValues values) {
  const os::ForkGuard guard;
  owner_.swap(owner);
  saved_values_.swap(values);
}

}  // namespace ingot
