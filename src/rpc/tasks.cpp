#include "rpc/tasks.h"

namespace ingot::rpc {
namespace {

template <class Item>
Item* take(Items<Item>& items, uint32_t count) {
  Item* const taken = items.data;
  items = {taken + count, items.size - count};
  return taken;
}

}  // namespace

void TaskRunner::release_room() {
  if (room_.data) board_.release(room_);
  room_ = {};
}

Items<TaskRunner::Call> TaskRunner::make_room(PacketReader& packet, const Task& task, Shares& shares) {
  if (!packet.require((task.calls | task.tensors | task.extents) < 1 << 24, "a task is too large")) return {};
  const size_t bytes =
      task.calls * sizeof(Call) + task.tensors * (sizeof(void*) + sizeof(bool)) + task.extents * sizeof(int32_t);
  if (!room_.data || room_.bytes < bytes) {
    release_room();
    room_ = {board_.allocate(Scope::Global, bytes, alignof(Call), 0), bytes, Scope::Global};
  }
  if (!packet.require(room_.data != nullptr, "out of memory")) return {};
  const Items<Call> calls{reinterpret_cast<Call*>(room_.data), task.calls};
  shares.tensors = {reinterpret_cast<void**>(calls.end()), task.tensors};
  shares.extents = {reinterpret_cast<int32_t*>(shares.tensors.end()), task.extents};
  shares.travels = reinterpret_cast<bool*>(shares.extents.end());
  return calls;
}

uint8_t* TaskRunner::region(PacketReader& packet, uint32_t buffer, uint64_t bytes) const {
  return bytes == 0 ? nullptr : buffers_.locate(packet, {buffer, 0, bytes}, kRegionAlignment);
}

Sample* TaskRunner::samples(PacketReader& packet, uint32_t buffer, uint32_t count) const {
  if (buffer == 0) return nullptr;
  return reinterpret_cast<Sample*>(buffers_.locate(packet, {buffer, 0, uint64_t{count} * sizeof(Sample)}, 8));
}

void TaskRunner::read_call(PacketReader& packet, const Task& task, Shares& shares, Call& call) const {
  const auto record = packet.read<CallRecord>();
  const BufferEntry* loaded = buffers_.find(packet, record.network);
  if (!loaded || !packet.require(loaded->is_network, "a buffer is not a loaded network")) return;
  const Network network(loaded->block.data);
  const format::Header& header = network.header();
  if (!packet.require(network.tensor_count() <= shares.tensors.size && header.extent_slots <= shares.extents.size,
                      "a task has more tensors or extents than it declares")) {
    return;
  }

  const uint32_t workers = network.workers_from(team_.size());
  void** const tensors = take(shares.tensors, network.tensor_count());
  call = {{.file = network.file(),
           .arena = region(packet, record.arena, header.arena_bytes),
           .scratch = region(packet, record.scratch, header.scratch_bytes * workers),
           .fast = region(packet, record.fast, header.fast_bytes * workers),
           .state = region(packet, record.state, header.state_bytes),
           .tensors = tensors,
           .extents = take(shares.extents, header.extent_slots),
           .steps = samples(packet, task.step_samples, header.steps.count),
           .entry = board_.entry_of(network)},
          shares.travels};
  packet.read(call.run.extents, header.extent_slots * sizeof(int32_t));

  for (uint32_t index = 0; index < network.tensor_count() && !packet.error(); ++index) {
    const auto place = packet.read<TensorPlace>();
    const bool is_input = index < header.inputs.count;
    const int64_t bytes = network.tensor_bytes(index, is_input ? call.run.extents : nullptr);
    packet.require(bytes >= 0, "an extent is out of range");
    tensors[index] = buffers_.locate(packet, {place.buffer, place.offset, static_cast<uint64_t>(bytes)},
                                     ingot::size_of(network.tensor(index).dtype));
    *shares.travels++ = place.travels != 0;
    if (is_input && place.travels) packet.read(tensors[index], bytes);
  }
}

TaskResult TaskRunner::run(const Task& task, Items<Call> calls, Sample* run_samples) {
  const uint64_t deadline = task.deadline_ms == 0 ? 0 : port::nanoseconds() + uint64_t{task.deadline_ms} * 1'000'000;
  for (uint32_t repeat = 0; repeat < task.repeats; ++repeat) {
    for (uint32_t index = 0; index < calls.size; ++index) {
      call_ = index;
      Run& run = calls[index].run;
      run.deadline = deadline;
      run.total = run_samples ? run_samples + repeat : nullptr;
      if (const RunResult result = team_.run(run); result.status != Status::Done) return {index, result};
    }
  }
  return {calls.size, {Status::Done, 0}};
}

// Returns their size, and sends them if there is a stream.
uint64_t TaskRunner::results_of(Items<Call> calls, Stream* to) const {
  uint64_t total = 0;
  const auto add = [&](const void* data, size_t bytes) {
    total += bytes;
    if (to && bytes != 0) to->send(data, bytes);
  };
  for (const Call& call : calls) {
    const Network network(call.run.file);
    add(call.run.extents, network.header().extent_slots * sizeof(int32_t));
    for (uint32_t index = network.header().inputs.count; index < network.tensor_count(); ++index) {
      const int64_t bytes = network.tensor_bytes(index, call.run.extents);
      if (call.travels[index] && bytes > 0) add(call.run.tensors[index], bytes);
    }
  }
  return total;
}

void TaskRunner::trigger(PacketReader& packet) {
  const auto task = packet.read<Task>();
  Shares shares{};
  Items<Call> calls = make_room(packet, task, shares);
  for (Call& call : calls) {
    if (!packet.error()) read_call(packet, task, shares, call);
  }
  Sample* const run_samples = samples(packet, task.run_samples, task.repeats);
  packet.require(task.repeats == 1 || run_samples, "only a measurement may be repeated");
  packet.require(packet.remaining() == 0, "a task has bytes to spare");
  if (packet.error()) return;

  call_ = 0;
  board_.set_running(true);
  board_.synchronize_caches();
  const TaskResult result = run(task, calls, run_samples);
  board_.synchronize_caches();
  board_.set_running(false);

  calls.size = result.completed;
  send_result(board_, Type::Bytes, sizeof result + results_of(calls, nullptr));
  board_.send(&result, sizeof result);
  results_of(calls, &board_);
}

}  // namespace ingot::rpc
