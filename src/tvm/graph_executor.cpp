#include "tvm/graph_executor.h"

#include <algorithm>

#include "device/bindings.h"
#include "tvm/graph_executable.h"

namespace ingot::tvm {
namespace {

const DeviceTensor& checked(const std::vector<DeviceTensor>& tensors, const char* kind, int index) {
  if (index < 0 || index >= tensors.size()) fail("there is no {} {}; the model has {}", kind, index, tensors.size());
  return tensors[index];
}

void copy_content(const DeviceTensor& from, const DeviceTensor& to) {
  to.buffer().copy_from(from.buffer(), from.offset(), to.offset(), count_of(from.sizes()) * size_of(from.dtype()));
}

}  // namespace

GraphExecutor::GraphExecutor(Executable executable) : executable_(std::move(executable)) {
  const Description& model = executable_.description();
  while (inputs_.size() < model.inputs.size()) inputs_.push_back(executable_.allocate_input(input_count()));
  while (outputs_.size() < model.outputs.size()) outputs_.push_back(executable_.allocate_output(output_count()));
  borrowed_.resize(inputs_.size());
}

std::optional<int> GraphExecutor::find_input(std::string_view name) const {
  const std::vector<ProgramTensor>& inputs = executable_.description().inputs;
  const auto found = std::ranges::find(inputs, name, &ProgramTensor::name);
  return found == inputs.end() ? std::nullopt : std::optional<int>(found - inputs.begin());
}

const DeviceTensor& GraphExecutor::input(int index) const { return checked(inputs_, "input", index); }
const DeviceTensor& GraphExecutor::output(int index) const { return checked(outputs_, "output", index); }

const DeviceTensor& GraphExecutor::own_input(int index) {
  if (borrowed_[index]) inputs_[index] = executable_.allocate_input(index);
  borrowed_[index] = false;
  return inputs_[index];
}

void GraphExecutor::set_input(int index, const DeviceTensor& from) {
  input(index);
  check_binding(executable_.description(), executable_.device(), index, from);
  const DeviceTensor& to = own_input(index);
  to.resize(from.sizes());
  copy_content(from, to);
}

void GraphExecutor::copy_output(int index, const DeviceTensor& to) const {
  const DeviceTensor& from = output(index);
  if (to.dtype() != from.dtype() || to.sizes() != from.sizes()) {
    fail("output {} is {} {}, not {} {}", index, name_of(from.dtype()), describe(to_shape(from.sizes())),
         name_of(to.dtype()), describe(to_shape(to.sizes())));
  }
  copy_content(from, to);
}

void GraphExecutor::set_input_zero_copy(int index, const DeviceTensor& tensor) {
  executable_.bind_input(index, tensor);
  inputs_[index] = tensor;
  borrowed_[index] = true;
}

void GraphExecutor::set_output_zero_copy(int index, const DeviceTensor& tensor) {
  executable_.bind_output(index, tensor);
  outputs_[index] = tensor;
}

void GraphExecutor::load_params(const Parameters& parameters) {
  for (const auto& [name, parameter] : parameters) {
    if (const std::optional<int> index = find_input(name)) write_parameter(own_input(*index), name, parameter);
  }
}

void GraphExecutor::share_params(const GraphExecutor& owner, const Parameters& parameters) {
  for (const auto& [name, parameter] : parameters) {
    if (const std::optional<int> index = find_input(name)) {
      set_input_zero_copy(*index, owner.input(owner.executable_.input_index(name)));
    }
  }
}

}  // namespace ingot::tvm
