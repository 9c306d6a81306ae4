#include "device/executable.h"

#include <algorithm>

#include "device/bindings.h"
#include "device/cpu.h"
#include "device/task.h"
#include "graph/error.h"

namespace ingot {
namespace {

constexpr int kMaxRepeats = 10'000'000;

std::optional<Buffer> region_of(const Device& device, const char* name, int64_t bytes,
                                const std::optional<Buffer>& supplied, std::string_view scope = kGlobalScope) {
  if (bytes == 0) return std::nullopt;
  if (!supplied) return device.allocate(bytes, scope, kRegionAlignment);
  if (supplied->driver() != device.driver()) fail("the memory for {} lies on another device", name);
  if (supplied->size() < bytes) fail("the memory for {} has {} bytes, but needs {}", name, supplied->size(), bytes);
  if (reinterpret_cast<uintptr_t>(supplied->host_address()) % kRegionAlignment != 0) {
    fail("the memory for {} must be aligned to {} bytes", name, kRegionAlignment);
  }
  return supplied;
}

std::string names_of(const std::vector<ProgramTensor>& tensors) {
  std::string names;
  for (const ProgramTensor& tensor : tensors) names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", tensor.name);
  return names.empty() ? "none" : names;
}

int index_by_name(const std::vector<ProgramTensor>& tensors, const char* kind, std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &ProgramTensor::name);
  if (found == tensors.end()) fail("the network has no {} \"{}\"; it has {}", kind, name, names_of(tensors));
  return static_cast<int>(found - tensors.begin());
}

size_t checked_index(const std::vector<ProgramTensor>& tensors, const char* kind, int index) {
  if (index < 0 || index >= tensors.size()) fail("the network has no {} {}; it has {}", kind, index, tensors.size());
  return index;
}

// Not cleared, which would cost a pass over it. Aligned so that no vector store splits a cache line.
Tensor room_for(const ProgramTensor& output) {
  constexpr std::align_val_t kAlignment{64};
  void* data = ::operator new(count_of(output.bounds) * size_of(output.dtype), kAlignment);
  return {output.dtype, output.bounds, {static_cast<std::byte*>(data), [](std::byte* start) {
                                          ::operator delete(start, kAlignment);
                                        }}};
}

std::vector<Binding> with_new_outputs(const Description& network, std::span<const Tensor> inputs) {
  if (inputs.size() != network.inputs.size()) {
    fail("the network takes {} inputs ({}), but got {}", network.inputs.size(), names_of(network.inputs),
         inputs.size());
  }
  std::vector<Binding> tensors;
  tensors.reserve(inputs.size() + network.outputs.size());
  tensors.assign(inputs.begin(), inputs.end());
  for (const ProgramTensor& output : network.outputs) tensors.emplace_back(room_for(output));
  return tensors;
}

Tensor at_true_sizes(Tensor room, const ProgramTensor& declared, std::span<const int32_t> extents) {
  if (has_sizes(declared, extents, room.sizes())) return room;
  return room.viewed_as(declared.dtype, sizes_at(declared, extents));
}

std::vector<Sample> samples_for(int repeats) {
  if (repeats < 1 || repeats > kMaxRepeats) fail("a measurement takes 1 to {} runs, not {}", kMaxRepeats, repeats);
  return std::vector<Sample>(repeats);
}

}  // namespace

Tensor content_of(const Binding& tensor) {
  const auto* placed = std::get_if<DeviceTensor>(&tensor);
  return placed ? placed->read() : std::get<Tensor>(tensor);
}

Executable::Executable(const Device& device, Description description, std::unique_ptr<Instance> instance)
    : Executable(device, std::make_shared<const Description>(std::move(description))) {
  state_->instance = std::move(instance);
}

Executable::Executable(const Device& device, std::shared_ptr<const Binary> binary, const Regions& regions)
    : Executable(device, std::shared_ptr<const Description>(binary, &binary->description())) {
  const DeviceAttributes& attributes = device.attributes();
  binary->check_runs_on(attributes.processor, attributes.name);
  MemoryUse& use = state_->use;
  const uint32_t workers = binary->network().workers_from(attributes.threads);
  use.scratch *= workers;
  use.fast *= workers;
  const std::string_view fast_scope = attributes.fast_bytes > 0 ? kVtcmScope : kGlobalScope;
  state_->memory = {{region_of(device, "activations", use.activations, regions.activations),
                     region_of(device, "scratch", use.scratch, regions.scratch),
                     region_of(device, "fast", use.fast, regions.fast, fast_scope)},
                    region_of(device, "state", use.state, std::nullopt)};
  state_->instance = device.driver()->instantiate(binary, state_->memory);
  state_->binary = std::move(binary);
}

Executable::Executable(const Device& device, std::shared_ptr<const Description> description)
    : state_(new State{.device = device, .generation = device.driver()->generation_}) {
  state_->use = description->memory;
  state_->bindings = std::make_shared<std::vector<Binding>>(description->inputs.size() + description->outputs.size());
  state_->extents.resize(description->extent_slots);
  state_->description = std::move(description);
}

const Device& Executable::device() const { return state_->device; }
const Description& Executable::description() const { return *state_->description; }
const std::shared_ptr<const Binary>& Executable::binary() const { return state_->binary; }
MemoryUse Executable::memory() const { return state_->use; }

int Executable::input_index(std::string_view name) const { return index_by_name(description().inputs, "input", name); }

int Executable::output_index(std::string_view name) const {
  return index_by_name(description().outputs, "output", name);
}

std::vector<Tensor> Executable::run_on(std::span<const Tensor> inputs, const Request& request,
                                       const RunOptions& options) const {
  const Description& network = description();
  std::vector<Binding> tensors = with_new_outputs(network, inputs);
  std::vector<int32_t> extents(network.extent_slots);
  {
    const std::scoped_lock lock(*state_->running);
    state_->run_alone(tensors, extents, request, options);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(network.outputs.size());
  for (const ProgramTensor& declared : network.outputs) {
    auto& room = std::get<Tensor>(tensors[inputs.size() + outputs.size()]);
    outputs.push_back(at_true_sizes(std::move(room), declared, extents));
  }
  return outputs;
}

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs, const RunOptions& options) const {
  return run_on(inputs, {}, options);
}

std::vector<Sample> Executable::measure(std::span<const Tensor> inputs, int repeats, const RunOptions& options) const {
  std::vector<Sample> samples = samples_for(repeats);
  run_on(inputs, {.runs = samples}, options);
  return samples;
}

std::vector<Sample> Executable::profile(std::span<const Tensor> inputs, const RunOptions& options) const {
  std::vector<Sample> samples(description().steps.size());
  run_on(inputs, {.steps = samples}, options);
  return samples;
}

void Executable::bind_input(int index, Binding tensor) const {
  state_->bind(checked_index(description().inputs, "input", index), std::move(tensor));
}

void Executable::bind_output(int index, Binding tensor) const {
  state_->bind(description().inputs.size() + checked_index(description().outputs, "output", index), std::move(tensor));
}

DeviceTensor Executable::allocate_input(int index) const {
  const ProgramTensor& declared = description().inputs[checked_index(description().inputs, "input", index)];
  DeviceTensor tensor = device().allocate_tensor(declared.dtype, declared.bounds);
  bind_input(index, tensor);
  return tensor;
}

DeviceTensor Executable::allocate_output(int index) const {
  const ProgramTensor& declared = description().outputs[checked_index(description().outputs, "output", index)];
  DeviceTensor tensor = device().allocate_tensor(declared.dtype, declared.bounds);
  bind_output(index, tensor);
  return tensor;
}

void Executable::verify() const {
  std::vector<int32_t> extents(description().extent_slots);
  const Bindings bindings = state_->current_bindings();
  check_usable(description(), *bindings);
  state_->prepare(*bindings, extents);
}

void Executable::trigger(const RunOptions& options) const {
  const Bindings bindings = state_->current_bindings();
  check_usable(description(), *bindings);
  const std::scoped_lock lock(*state_->running);
  state_->run_alone(*bindings, state_->extents, {}, options);
}

std::vector<Sample> Executable::measure_trigger(int repeats) const {
  std::vector<Sample> samples = samples_for(repeats);
  const Bindings bindings = state_->current_bindings();
  check_usable(description(), *bindings);
  const std::scoped_lock lock(*state_->running);
  state_->run_alone(*bindings, state_->extents, {.runs = samples}, {});
  return samples;
}

Tensor Executable::output(int index) const {
  const ProgramTensor& declared = description().outputs[checked_index(description().outputs, "output", index)];
  const Bindings bindings = state_->current_bindings();
  const Binding& bound = (*bindings)[description().inputs.size() + index];
  if (std::holds_alternative<std::monostate>(bound)) fail("output \"{}\" is not bound", declared.name);
  const std::scoped_lock lock(*state_->running);
  if (std::holds_alternative<DeviceTensor>(bound)) return content_of(bound);
  return at_true_sizes(content_of(bound), declared, state_->extents);
}

void Executable::reset_state() const { write_state(std::vector<std::byte>(description().memory.state)); }

std::vector<std::byte> Executable::read_state() const {
  const std::scoped_lock lock(*state_->running);
  const std::optional<Buffer>& buffer = state_->memory.state;
  std::vector<std::byte> bytes(buffer ? buffer->size() : 0);
  if (buffer) buffer->read(bytes);
  return bytes;
}

void Executable::write_state(std::span<const std::byte> bytes) const {
  const std::scoped_lock lock(*state_->running);
  const std::optional<Buffer>& buffer = state_->memory.state;
  if (!buffer) return;
  if (bytes.size() != buffer->size()) fail("the state has {} bytes, expected {}", bytes.size(), buffer->size());
  std::optional<os::ForkGuard> guard;  // A forked child must not inherit a partially written state.
  if (is_cpu(device())) guard.emplace();
  buffer->write(bytes);
}

}  // namespace ingot
