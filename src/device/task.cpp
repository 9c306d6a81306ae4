#include "device/task.h"

#include <algorithm>
#include <set>

#include "device/bindings.h"
#include "device/capture.h"
#include "graph/error.h"
#include "import/import.h"

namespace ingot {
namespace {

bool is_dynamic(const ProgramTensor& tensor) {
  return std::ranges::any_of(tensor.slots, [](int slot) { return slot >= 0; });
}

bool is_on_host(const Binding& tensor) { return std::holds_alternative<Tensor>(tensor); }

}  // namespace

Call Executable::State::prepare(std::span<const Binding> tensors, std::span<int32_t> call_extents) const {
  device.driver()->check_generation(generation, "executable");
  check_bindings(*description, device, tensors, call_extents);
  return {instance.get(), tensors, call_extents};
}

void Executable::State::finish(const Call& call) const {
  for (size_t place = description->inputs.size(); place < call.tensors.size(); ++place) {
    const auto* placed = std::get_if<DeviceTensor>(&call.tensors[place]);
    if (!placed) continue;
    const ProgramTensor& declared = tensor_at(*description, place);
    if (!has_sizes(declared, call.extents, placed->sizes())) placed->resize(sizes_at(declared, call.extents));
  }
}

void Executable::State::report(const Call& call, const Outcome& outcome, const RunOptions& options) const {
  std::string message = fmt::format("{} failed on {}", binary ? binary->name() : "the model", device.attributes().name);
  const bool of_sizes = outcome.cause == explain(Status::ExtentOverBound);
  bool of_check = false;
  if (outcome.step >= 0 && outcome.step < description->steps.size()) {
    const std::string& layers = description->steps[outcome.step].layers;
    message += fmt::format(" at step {} ({})", outcome.step, layers);
    of_check = of_sizes && layers.ends_with(kSizeCheckMark);
  }
  message += ": " + (of_check ? "the sizes of its operands do not fit each other" : outcome.cause);
  if (binary) message += capture(*binary, device, call.tensors, message, options);
  if (of_sizes) throw SizeFault(message, !of_check);
  throw Error(message);
}

void Executable::State::run_alone(std::span<const Binding> tensors, std::span<int32_t> call_extents, Request request,
                                  const RunOptions& options) const {
  const Call call = prepare(tensors, call_extents);
  request.deadline = deadline_of(options);
  const Outcome outcome = instance->run({&call, 1}, request);
  if (outcome.completed == 0) report(call, outcome, options);
  finish(call);
}

Bindings Executable::State::current_bindings() {
  const std::scoped_lock lock(*binding);
  return bindings;
}

void Executable::State::bind(size_t place, Binding tensor) {
  if (!std::holds_alternative<std::monostate>(tensor)) check_binding(*description, device, place, tensor);
  Bindings old;  // Released after the lock, since that may call back into the tensor's owner.
  const std::scoped_lock lock(*binding);
  auto changed = std::make_shared<std::vector<Binding>>(*bindings);
  (*changed)[place] = std::move(tensor);
  const os::ForkGuard guard;
  old = std::exchange(bindings, std::move(changed));
}

std::chrono::milliseconds deadline_of(const RunOptions& options) {
  constexpr std::chrono::milliseconds kLongest = std::chrono::days(40);
  if (options.deadline.count() < 0) fail("a deadline cannot be negative");
  return std::min(options.deadline, kLongest);
}

Task::Task(std::span<const Executable> queue) {
  for (const Executable& executable : queue) {
    const Description& network = executable.description();
    Bindings bindings = executable.state_->current_bindings();
    check_usable(network, *bindings);
    turns_.push_back({executable.state_, std::move(bindings), std::vector<int32_t>(network.extent_slots)});
  }
}

// The host must step in between two calls if the later needs data or sizes that only the host will have.
bool Task::can_share_trip(const Turn& earlier, const Turn& later) {
  if (!earlier.executable->binary || !later.executable->binary) return false;
  if (earlier.executable == later.executable && std::ranges::any_of(*later.bindings, is_on_host)) return false;
  const Description& writer = *earlier.executable->description;
  const Description& reader = *later.executable->description;
  for (size_t output = 0; output < writer.outputs.size(); ++output) {
    const Binding& written = (*earlier.bindings)[writer.inputs.size() + output];
    for (size_t input = 0; input < reader.inputs.size(); ++input) {
      const Binding& read = (*later.bindings)[input];
      const bool through_host = is_on_host(written) || is_on_host(read) || is_dynamic(writer.outputs[output]) ||
                                is_dynamic(reader.inputs[input]);
      if (through_host && overlap(written, writer.outputs[output], read, reader.inputs[input])) return false;
    }
  }
  return true;
}

size_t Task::run_trip(std::span<Turn> waiting, const Request& request, const RunOptions& options) {
  constexpr size_t kMaxCallsInTrip = 64;
  std::vector<Call> calls;
  for (Turn& turn : waiting) {
    const auto shares = [&](const Turn& earlier) { return can_share_trip(earlier, turn); };
    if (calls.size() == kMaxCallsInTrip || !std::ranges::all_of(waiting.first(calls.size()), shares)) break;
    calls.push_back(turn.executable->prepare(*turn.bindings, turn.extents));
  }
  const Outcome outcome = calls.front().instance->run(calls, request);
  for (size_t index = 0; index < outcome.completed; ++index) {
    waiting[index].executable->finish(calls[index]);
    waiting[index].executable->extents = waiting[index].extents;
  }
  if (outcome.completed < calls.size()) {
    waiting[outcome.completed].executable->report(calls[outcome.completed], outcome, options);
  }
  return calls.size();
}

void Task::run(const RunOptions& options) {
  // Locking in the order of addresses keeps tasks that share executables from deadlock.
  std::set<Executable::State*> involved;
  for (const Turn& turn : turns_) involved.insert(turn.executable.get());
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.reserve(involved.size());
  for (Executable::State* executable : involved) locks.emplace_back(*executable->running);

  using namespace std::chrono_literals;
  const auto end = std::chrono::steady_clock::now() + deadline_of(options);
  for (std::span<Turn> waiting = turns_; !waiting.empty();) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - std::chrono::steady_clock::now());
    const Request request{.deadline = options.deadline == 0ms ? 0ms : std::max(left, 1ms)};
    waiting = waiting.subspan(run_trip(waiting, request, options));
  }
}

}  // namespace ingot
