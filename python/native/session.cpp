#include "session/session.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "module.h"
#include "session/output_files.h"

namespace ingot::python {
namespace {

using namespace nb::literals;

Device device_from(nb::handle device, int threads) {
  return nb::isinstance<nb::str>(device) ? Device(nb::cast<std::string_view>(device), {.threads = threads})
                                         : nb::cast<Device>(device);
}

void make_options(SessionOptions* options, const std::string& target, const ShapeTexts& shapes,
                  std::optional<int64_t> max_size, std::optional<int64_t> ram, std::string_view precision, bool tunes,
                  const std::optional<std::string>& signature) {
  CompileOptions compile = options_from(shapes, signature);
  if (max_size && (*max_size < 1 || *max_size > INT32_MAX))
    fail("max_size must lie in 1..{}, not {}", INT32_MAX, *max_size);
  compile.import.max_size = max_size;
  compile.generate = {ram, parse_precision(precision)};
  new (options) SessionOptions{target, std::move(compile), tunes};
}

nb::bytes to_bytes(const Blob& blob) { return nb::bytes(blob.bytes.data(), blob.bytes.size()); }

Blob to_blob(nb::handle value) {
  const auto bytes = nb::cast<nb::bytes>(value);
  return Blob::copy_of({static_cast<const std::byte*>(bytes.data()), bytes.size()});
}

nb::bytes compile_model(nb::handle source, const std::optional<std::filesystem::path>& output, nb::handle device,
                        int threads, const SessionOptions& options) {
  const Model model = model_from(source, options.compile.import);
  const Device opened = device_from(device, threads);
  Blob network;
  {
    const nb::gil_scoped_release unlocked;
    if (output) check_output_paths({*output}, model, options.compile.import);
    network = compile_for(model, options, opened);
    if (output) replace_file(*output, {network.bytes});
  }
  return to_bytes(network);
}

void open_session(Session* session, nb::handle source, nb::handle device, int threads, const SessionOptions& options) {
  new (session) Session(model_from(source, options.compile.import), device_from(device, threads), options);
}

std::vector<Tensor> inputs_from(const Session& session, const nb::dict& feeds) {
  const std::vector<Signature>& expected = session.inputs();
  std::vector<Tensor> inputs(expected.size());
  std::vector<bool> is_given(expected.size());
  for (const auto [name, value] : feeds) {
    const size_t index = index_named(expected, nb::cast<std::string_view>(name), "input");
    if (is_given[index]) fail("input '{}' is given twice", expected[index].name);
    is_given[index] = true;
    inputs[index] = to_tensor(value, expected[index].dtype);
  }
  for (size_t index = 0; index < expected.size(); ++index) {
    if (!is_given[index]) fail("input '{}' is missing", expected[index].name);
  }
  return inputs;
}

// Returns the session that takes the overridable inputs among `feeds`.
Session& select_session(Session& session, const nb::dict& feeds) {
  std::map<std::string, Ints> sizes;
  if (session.overridable_inputs().empty()) return session;
  for (const Signature& input : session.overridable_inputs()) {
    const nb::str name(input.name.data(), input.name.size());
    if (feeds.contains(name)) sizes[input.name] = to_tensor(feeds[name], input.dtype).sizes();
  }
  return *without_gil([&] { return &session.get_overriding_session(sizes); });
}

nb::list run(Session& base_session, const std::optional<std::vector<std::string_view>>& output_names,
             const nb::dict& feeds, nb::handle /*run_options*/) {
  Session& session = select_session(base_session, feeds);
  std::vector<size_t> chosen;
  if (output_names) {
    for (const std::string_view name : *output_names) chosen.push_back(index_named(session.outputs(), name, "output"));
  }
  const std::vector<Tensor> inputs = inputs_from(session, feeds);
  std::vector<Tensor> outputs;
  {
    const nb::gil_scoped_release unlocked;
    outputs = session.run(inputs);
  }
  nb::list arrays;
  for (const size_t index : chosen) arrays.append(to_array(outputs[index]));
  if (chosen.empty()) {
    for (Tensor& output : outputs) arrays.append(to_array(std::move(output)));
  }
  return arrays;
}

// As ONNX Runtime gives it: a number for a fixed axis, else its name, else None.
nb::object shape_of(const Signature& tensor) {
  if (!tensor.shape) return nb::none();
  nb::list axes;
  for (size_t axis = 0; axis < tensor.shape->size(); ++axis) {
    const SizeRange range = (*tensor.shape)[axis];
    const std::string& name = tensor.dim_names[axis];
    axes.append(range.low == range.high ? nb::cast(range.low) : name.empty() ? nb::none() : nb::cast(name));
  }
  return axes;
}

// Returns the model's content, and that of its external data by location.
nb::tuple get_model(const Session& session) {
  const Model& model = session.file();
  nb::dict external_data;
  if (model.external_data) {
    for (const auto& [location, content] : *model.external_data)
      external_data[nb::bytes(location.data(), location.size())] = to_bytes(content);
  }
  return nb::make_tuple(to_bytes(model.file), external_data);
}

// `source` is a path, bytes, or a result of get_model.
Model read_model(nb::handle source) {
  if (nb::isinstance<nb::bytes>(source)) return {to_blob(source), "the model"};
  if (!nb::isinstance<nb::tuple>(source)) return Model::read(nb::cast<std::filesystem::path>(source));
  std::map<std::string, Blob> external_data;
  for (const auto [location, content] : nb::cast<nb::dict>(source[1])) {
    external_data[std::string(to_blob(location).text())] = to_blob(content);
  }
  return {to_blob(source[0]), "the model", std::move(external_data)};
}

}  // namespace

Model model_from(nb::handle source, const ImportOptions& options) {
  Model model = read_model(source);
  const std::string note = format_signature_note(model.source(), options.signature);
  if (!note.empty() && PyErr_WarnFormat(PyExc_UserWarning, 1, "%s", note.c_str()) != 0) throw nb::python_error();
  return model;
}

CompileOptions options_from(const ShapeTexts& shapes, const std::optional<std::string>& signature) {
  CompileOptions options;
  options.import.signature = signature.value_or("");
  for (const auto& [name, text] : shapes) options.import.shapes[name] = parse_shape(text);
  return options;
}

void bind_session(nb::module_& module) {
  nb::class_<SessionOptions>(module, "Options")
      .def("__init__", &make_options, "target"_a, "shapes"_a, "max_size"_a.none(), "ram"_a.none(), "precision"_a,
           "tune"_a, "signature"_a.none());
  module.def("compile", &compile_model, "model"_a, "output"_a.none(), "device"_a, "threads"_a, "options"_a);

  nb::class_<Signature>(module, "Signature")
      .def_ro("name", &Signature::name)
      .def_prop_ro("dtype", [](const Signature& tensor) { return name_of(tensor.dtype); })
      .def_prop_ro("shape", &shape_of);

  nb::class_<Session>(module, "Session")
      .def("__init__", &open_session, "model"_a, "device"_a, "threads"_a, "options"_a)
      .def("run", &run, "output_names"_a.none(), "input_feed"_a, "run_options"_a = nb::none())
      .def("reset_state", &Session::reset_state, nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("networks_loaded", &Session::loads, nb::call_guard<nb::gil_scoped_release>())
      .def("_prepare", &Session::prepare, nb::call_guard<nb::gil_scoped_release>())
      .def("_get_model", &get_model)
      .def("_inputs", &Session::inputs, nb::rv_policy::copy)
      .def("_overridable_inputs", &Session::overridable_inputs, nb::rv_policy::copy)
      .def("_outputs", &Session::outputs, nb::rv_policy::copy);
}

}  // namespace ingot::python
