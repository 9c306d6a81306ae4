// Executable, and the queue behind ingot.Executor.
#include "device/executor.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "module.h"
#include "session/session.h"

namespace ingot::python {
namespace {

using namespace nb::literals;
using Folder = std::optional<std::filesystem::path>;
using TensorKey = std::variant<int, std::string>;

RunOptions run_options(std::optional<double> deadline, const Folder& capture_dir) {
  return {deadline ? duration_from(*deadline) : std::chrono::milliseconds(0), capture_dir.value_or("")};
}

int input_at(const Executable& network, const TensorKey& key) {
  return key.index() == 0 ? std::get<int>(key) : network.input_index(std::get<std::string>(key));
}

int output_at(const Executable& network, const TensorKey& key) {
  return key.index() == 0 ? std::get<int>(key) : network.output_index(std::get<std::string>(key));
}

Binding binding_from(nb::handle tensor, bool for_writing) {
  if (tensor.is_none()) return {};
  if (nb::isinstance<DeviceTensor>(tensor)) return nb::cast<DeviceTensor>(tensor);
  return to_shared_tensor(tensor, for_writing);
}

std::vector<Tensor> tensors_from(const Executable& network, const std::vector<nb::object>& arrays) {
  const std::vector<ProgramTensor>& declared = network.description().inputs;
  std::vector<Tensor> tensors;
  for (const nb::object& array : arrays) {
    const size_t index = tensors.size();
    tensors.push_back(to_tensor(array, index < declared.size() ? std::optional(declared[index].dtype) : std::nullopt));
  }
  return tensors;
}

nb::list describe_all(const std::vector<ProgramTensor>& tensors) {
  nb::list all;
  for (const ProgramTensor& tensor : tensors) {
    nb::dict one;
    one["name"] = tensor.name;
    one["dtype"] = name_of(tensor.dtype);
    one["lows"] = tensor.lows;
    one["bounds"] = tensor.bounds;
    if (tensor.quantization) {
      one["scale"] = tensor.quantization->scale;
      one["zero_point"] = tensor.quantization->zero_point;
    }
    all.append(one);
  }
  return all;
}

std::map<std::string, int64_t> memory_of(const Executable& network) {
  const MemoryUse use = network.memory();
  return {{"code", use.code},       {"weights", use.weights}, {"activations", use.activations},
          {"scratch", use.scratch}, {"fast", use.fast},       {"state", use.state}};
}

nb::list run(const Executable& network, const std::vector<nb::object>& arrays, std::optional<double> deadline,
             const Folder& capture_dir) {
  const std::vector<Tensor> inputs = tensors_from(network, arrays);
  nb::list outputs;
  for (Tensor& output : without_gil([&] { return network.run(inputs, run_options(deadline, capture_dir)); })) {
    outputs.append(to_array(std::move(output)));
  }
  return outputs;
}

nb::list measure(const Executable& network, const std::vector<nb::object>& arrays, int runs) {
  const std::vector<Tensor> inputs = tensors_from(network, arrays);
  nb::list samples;
  for (const Sample& run : without_gil([&] { return network.measure(inputs, runs); })) {
    samples.append(nb::make_tuple(run.nanoseconds, run.count));
  }
  return samples;
}

nb::list profile(const Executable& network, const std::vector<nb::object>& arrays) {
  const std::vector<Tensor> inputs = tensors_from(network, arrays);
  nb::list samples;
  for (const Sample& step : without_gil([&] { return network.profile(inputs); })) {
    samples.append(nb::make_tuple(network.description().steps[samples.size()].layers, step.nanoseconds, step.count));
  }
  return samples;
}

void bind_executable(nb::module_& module) {
  using Self = const Executable&;
  using Key = const TensorKey&;
  nb::class_<Executable>(module, "Executable", "A network on a device, with its own activations, state and bindings.")
      .def_prop_ro("inputs", [](Self self) { return describe_all(self.description().inputs); })
      .def_prop_ro("outputs", [](Self self) { return describe_all(self.description().outputs); })
      .def_prop_ro("memory", &memory_of, "Bytes by region.")
      .def("run", &run, "inputs"_a, nb::kw_only(), "deadline"_a = nb::none(), "capture_dir"_a = nb::none())
      .def("measure", &measure, "inputs"_a, "runs"_a, "(nanoseconds, count) of each run, taken on the device.")
      .def("profile", &profile, "inputs"_a, "(layers, nanoseconds, count) of each step of one run.")
      .def(
          "bind_input",
          [](Self self, Key key, nb::handle tensor) {
            self.bind_input(input_at(self, key), binding_from(tensor, false));
          },
          "key"_a, "tensor"_a.none())
      .def(
          "bind_output",
          [](Self self, Key key, nb::handle tensor) {
            self.bind_output(output_at(self, key), binding_from(tensor, true));
          },
          "key"_a, "tensor"_a.none())
      .def(
          "allocate_input", [](Self self, Key key) { return self.allocate_input(input_at(self, key)); }, "key"_a,
          WithoutGil())
      .def(
          "allocate_output", [](Self self, Key key) { return self.allocate_output(output_at(self, key)); }, "key"_a,
          WithoutGil())
      .def("verify", &Executable::verify)
      .def(
          "trigger",
          [](Self self, std::optional<double> deadline, const Folder& folder) {
            self.trigger(run_options(deadline, folder));
          },
          nb::kw_only(), "deadline"_a = nb::none(), "capture_dir"_a = nb::none(), WithoutGil())
      .def(
          "output",
          [](Self self, Key key) { return to_array(without_gil([&] { return self.output(output_at(self, key)); })); },
          "key"_a)
      .def("reset_state", &Executable::reset_state, WithoutGil());
}

// Releasing an executor waits for its thread, which may need the GIL.
struct Queue {
  explicit Queue(const Device& device) : executor(std::make_unique<Executor>(device)) {}
  ~Queue() {
    without_gil([&] { executor.reset(); });
  }

  std::unique_ptr<Executor> executor;
};

Executable load(const Queue& queue, nb::handle source, const ShapeTexts& shapes,
                const std::optional<std::string>& signature, std::optional<Buffer> activations,
                std::optional<Buffer> scratch, std::optional<Buffer> fast) {
  const CompileOptions options = options_from(shapes, signature);
  const Model model = model_from(source, options.import);
  return without_gil([&] {
    const std::string& target = queue.executor->device().attributes().target;
    const Blob file =
        Binary::is_signature(model.file.bytes) ? model.file : compile(model, find_target(target), options);
    return load_compiled({file, model.name}, queue.executor->device(), {activations, scratch, fast});
  });
}

void trigger_async(const Queue& queue, std::optional<double> deadline, const Folder& capture_dir,
                   std::function<void(std::optional<std::string>)> finish) {
  queue.executor->trigger_async(run_options(deadline, capture_dir),
                                [finish = std::move(finish)](const std::exception_ptr& error) {
                                  finish(error ? std::optional(message_of(error)) : std::nullopt);
                                });
}

}  // namespace

void bind_executor(nb::module_& module) {
  using Self = const Queue&;
  bind_executable(module);
  nb::class_<Queue>(module, "Executor")
      .def(nb::init<const Device&>())
      .def_prop_ro("device", [](Self self) { return self.executor->device(); })
      .def_prop_ro(
          "queued", [](Self self) { return self.executor->queued(); }, WithoutGil())
      .def("load", &load, "model"_a, "shapes"_a, "signature"_a.none(), "activations"_a.none(), "scratch"_a.none(),
           "fast"_a.none())
      .def(
          "submit", [](Self self, const Group& group) { self.executor->submit(group); }, WithoutGil())
      .def(
          "submit_before",
          [](Self self, const Group& group, const Executable& other) { self.executor->submit_before(group, other); },
          WithoutGil())
      .def(
          "submit_after",
          [](Self self, const Group& group, const Executable& other) { self.executor->submit_after(group, other); },
          WithoutGil())
      .def(
          "trigger",
          [](Self self, std::optional<double> deadline, const Folder& folder) {
            self.executor->trigger(run_options(deadline, folder));
          },
          "deadline"_a.none(), "capture_dir"_a.none(), WithoutGil())
      .def("trigger_async", &trigger_async, "deadline"_a.none(), "capture_dir"_a.none(), "finish"_a, WithoutGil());
}

}  // namespace ingot::python
