#include <algorithm>

#include "api/handles.h"
#include "device/dlpack.h"

using namespace ingot;
using namespace ingot::c_api;

namespace {

std::optional<Buffer> region_of(const ingot_buffer* buffer) {
  return buffer ? std::optional(buffer->value) : std::nullopt;
}

Binding binding_of(const ingot_tensor* tensor) { return tensor ? tensor->value : Binding{}; }

std::vector<ingot_tensor_info> infos_of(const std::vector<ProgramTensor>& tensors) {
  std::vector<ingot_tensor_info> infos;
  for (const ProgramTensor& tensor : tensors) {
    const Quantization quantization = tensor.quantization.value_or(Quantization{});
    infos.push_back({tensor.name.c_str(), static_cast<ingot_dtype>(tensor.dtype),
                     static_cast<int>(tensor.bounds.size()), tensor.lows.data(), tensor.bounds.data(),
                     static_cast<size_t>(count_of(tensor.bounds)) * size_of(tensor.dtype), quantization.scale,
                     quantization.zero_point});
  }
  return infos;
}

const ingot_tensor_info* info_at(const std::vector<ingot_tensor_info>& infos, int index) {
  if (index < 0 || index >= infos.size()) fail("the index {} is not one of the {} tensors'", index, infos.size());
  return &infos[index];
}

std::vector<Tensor> tensors_of(const DLTensor* inputs, int count) {
  std::vector<Tensor> tensors;
  for (const DLTensor& input : span_of(inputs, count, "inputs")) tensors.push_back(from_dlpack(input));
  return tensors;
}

}  // namespace

ingot_executable* ingot_executable_load(const ingot_device* device, const ingot_binary* binary,
                                        const ingot_regions* regions) {
  return guarded([&] {
    const ingot_regions given = regions ? *regions : ingot_regions{};
    const Executable executable(value_of(device), value_of(binary),
                                {region_of(given.activations), region_of(given.scratch), region_of(given.fast)});
    const Description& description = executable.description();
    return new ingot_executable{executable, infos_of(description.inputs), infos_of(description.outputs)};
  });
}

int ingot_executable_get_memory(const ingot_executable* executable, ingot_memory_use* use) {
  return guarded([&] {
    const MemoryUse its = value_of(executable).memory();
    *required(use, "use") = {its.code, its.weights, its.activations, its.scratch, its.fast, its.state};
  });
}

int ingot_executable_input_count(const ingot_executable* executable) {
  return guarded([&] { return static_cast<int>(value_of(executable).description().inputs.size()); });
}

int ingot_executable_output_count(const ingot_executable* executable) {
  return guarded([&] { return static_cast<int>(value_of(executable).description().outputs.size()); });
}

const ingot_tensor_info* ingot_executable_input(const ingot_executable* executable, int index) {
  return guarded([&] { return info_at(required(executable, "executable")->inputs, index); });
}

const ingot_tensor_info* ingot_executable_output(const ingot_executable* executable, int index) {
  return guarded([&] { return info_at(required(executable, "executable")->outputs, index); });
}

int ingot_executable_input_index(const ingot_executable* executable, const char* name) {
  return guarded([&] { return value_of(executable).input_index(required(name, "name")); });
}

int ingot_executable_output_index(const ingot_executable* executable, const char* name) {
  return guarded([&] { return value_of(executable).output_index(required(name, "name")); });
}

int ingot_executable_run(const ingot_executable* executable, const DLTensor* inputs, int input_count,
                         DLManagedTensor** outputs, int output_count, const ingot_run_options* options) {
  return guarded([&] {
    const size_t expected = value_of(executable).description().outputs.size();
    const auto places = span_of(outputs, output_count, "outputs");
    if (places.size() != expected) fail("the network has {} outputs, not {}", expected, output_count);
    std::vector<ManagedTensor> results;
    for (Tensor& result : value_of(executable).run(tensors_of(inputs, input_count), options_of(options))) {
      results.push_back(to_dlpack(std::move(result)));
    }
    std::ranges::transform(results, places.begin(), &ManagedTensor::release);
  });
}

int ingot_executable_measure(const ingot_executable* executable, const DLTensor* inputs, int input_count,
                             ingot_sample* samples, int sample_count) {
  return guarded([&] {
    ingot_sample* next = required(samples, "samples");
    for (const Sample& sample : value_of(executable).measure(tensors_of(inputs, input_count), sample_count)) {
      *next++ = {sample.nanoseconds, sample.count};
    }
  });
}

int ingot_executable_bind_input(const ingot_executable* executable, int index, const ingot_tensor* tensor) {
  return guarded([&] { value_of(executable).bind_input(index, binding_of(tensor)); });
}

int ingot_executable_bind_output(const ingot_executable* executable, int index, const ingot_tensor* tensor) {
  return guarded([&] { value_of(executable).bind_output(index, binding_of(tensor)); });
}

ingot_tensor* ingot_executable_allocate_input(const ingot_executable* executable, int index) {
  return guarded([&] { return new ingot_tensor{value_of(executable).allocate_input(index)}; });
}

ingot_tensor* ingot_executable_allocate_output(const ingot_executable* executable, int index) {
  return guarded([&] { return new ingot_tensor{value_of(executable).allocate_output(index)}; });
}

int ingot_executable_verify(const ingot_executable* executable) {
  return guarded([&] { value_of(executable).verify(); });
}

int ingot_executable_trigger(const ingot_executable* executable, const ingot_run_options* options) {
  return guarded([&] { value_of(executable).trigger(options_of(options)); });
}

DLManagedTensor* ingot_executable_read_output(const ingot_executable* executable, int index) {
  return guarded([&] { return to_dlpack(value_of(executable).output(index)).release(); });
}

int ingot_executable_reset_state(const ingot_executable* executable) {
  return guarded([&] { value_of(executable).reset_state(); });
}

void ingot_executable_release(ingot_executable* executable) { delete executable; }
