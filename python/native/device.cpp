// Device, Buffer and DeviceTensor. Whatever may wait for a device does so without the GIL.
#include "device/device.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "device/binary.h"
#include "module.h"

namespace ingot::python {
namespace {

using namespace nb::literals;

DType dtype_from(nb::handle type) { return to_tensor(nb::module_::import_("numpy").attr("empty")(0, type)).dtype(); }

nb::list devices() {
  nb::list listings;
  for (const DeviceListing& device : list_devices()) {
    nb::dict listing;
    listing["name"] = device.name;
    listing["available"] = device.available;
    listing["detail"] = device.detail;
    listings.append(listing);
  }
  return listings;
}

nb::dict attributes_of(const Device& device) {
  const DeviceAttributes& its = device.attributes();
  nb::dict result;
  result["name"] = its.name;
  result["target"] = its.target;
  result["machine"] = name_of(its.processor.machine);
  result["features"] = describe_features(its.processor.features);
  result["threads"] = its.threads;
  result["pointer_bits"] = its.pointer_bits;
  result["memory_bytes"] = its.memory_bytes;
  result["fast_bytes"] = its.fast_bytes;
  result["counter"] = its.counter;
  result["emulated"] = its.emulated;
  return result;
}

void write_buffer(const Buffer& buffer, nb::handle data, size_t offset) {
  const Tensor source =
      to_tensor(nb::isinstance<nb::bytes>(data) ? nb::steal(PyMemoryView_FromObject(data.ptr())) : nb::borrow(data));
  without_gil([&] { buffer.write(source.bytes(), offset); });
}

nb::bytes read_buffer(const Buffer& buffer, std::optional<size_t> size, size_t offset) {
  const size_t bytes = size.value_or(buffer.size() - std::min(offset, buffer.size()));
  buffer.check_range(offset, bytes);
  nb::bytes result(nullptr, bytes);
  const std::span target(static_cast<std::byte*>(const_cast<void*>(result.data())), bytes);
  without_gil([&] { buffer.read(target, offset); });
  return result;
}

nb::object view_buffer(const Buffer& buffer) {
  std::byte* const address = buffer.host_address();
  if (!address) fail("the host cannot reach this buffer's bytes: read and write it instead");
  return to_array({DType::U8, {static_cast<int64_t>(buffer.size())}, {std::make_shared<Buffer>(buffer), address}});
}

Buffer wrap(const Device& device, nb::handle array) {
  const auto owner = std::make_shared<Tensor>(to_shared_tensor(array, true));
  return device.wrap({owner, owner->bytes().data()}, owner->bytes().size());
}

void bind_buffer(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer", "A block of a device's memory. Every copy is checked against its bounds.")
      .def_prop_ro("size", &Buffer::size)
      .def_prop_ro("scope", &Buffer::scope)
      .def("write", &write_buffer, "data"_a, "offset"_a = 0)
      .def("read", &read_buffer, "size"_a = nb::none(), "offset"_a = 0)
      .def(
          "copy_from",
          [](const Buffer& to, const Buffer& from, size_t size, size_t from_offset, size_t offset) {
            to.copy_from(from, from_offset, offset, size);
          },
          "source"_a, "size"_a, nb::kw_only(), "source_offset"_a = 0, "offset"_a = 0, WithoutGil())
      .def("numpy", &view_buffer, "The bytes themselves, if the host can reach them.")
      .def("flush", &Buffer::flush, WithoutGil())
      .def("invalidate", &Buffer::invalidate, WithoutGil());

  nb::class_<DeviceTensor>(module, "DeviceTensor", "A tensor in a Buffer. A run that writes it sets its shape.")
      .def(
          "__init__",
          [](DeviceTensor* self, const Buffer& buffer, const Ints& shape, nb::handle dtype, size_t offset) {
            new (self) DeviceTensor(buffer, dtype_from(dtype), shape, offset);
          },
          "buffer"_a, "shape"_a, "dtype"_a, "offset"_a = 0)
      .def_prop_ro("buffer", &DeviceTensor::buffer, nb::rv_policy::copy)
      .def_prop_ro("shape", [](const DeviceTensor& tensor) { return nb::tuple(nb::cast(tensor.sizes())); })
      .def_prop_ro("dtype", [](const DeviceTensor& tensor) { return name_of(tensor.dtype()); })
      .def(
          "write",
          [](const DeviceTensor& tensor, nb::handle array) {
            const Tensor source = to_tensor(array, tensor.dtype());
            without_gil([&] { tensor.write(source); });
          },
          "array"_a)
      .def("read", [](const DeviceTensor& tensor) { return to_array(without_gil([&] { return tensor.read(); })); });
}

}  // namespace

std::chrono::milliseconds duration_from(double seconds) {
  if (!(seconds > 0)) fail("a time limit is a positive number of seconds, and {} is not", seconds);
  constexpr double kYear = 365 * 86400;
  return std::chrono::milliseconds(std::llround(std::ceil(std::min(seconds, kYear) * 1000)));
}

void bind_device(nb::module_& module) {
  module.def("devices", &devices, "Every kind of device, whether it can be used here, and why not.");
  bind_buffer(module);
  nb::class_<Device>(module, "Device", "A processor that runs networks. `timeout` is in seconds.")
      .def(
          "__init__",
          [](Device* self, const std::string& name, int threads, double timeout) {
            new (self) Device(name, {threads, duration_from(timeout)});
          },
          "name"_a = "cpu", nb::kw_only(), "threads"_a = 0, "timeout"_a = 60.0, WithoutGil())
      .def_prop_ro("attributes", &attributes_of)
      .def("allocate", &Device::allocate, "size"_a, "scope"_a = kGlobalScope, "alignment"_a = 128, WithoutGil())
      .def(
          "allocate_tensor",
          [](const Device& device, const Ints& shape, nb::handle dtype, std::string_view scope) {
            const DType type = dtype_from(dtype);
            return without_gil([&] { return device.allocate_tensor(type, shape, scope); });
          },
          "shape"_a, "dtype"_a, "scope"_a = kGlobalScope)
      .def("workspace", &Device::workspace, "size"_a, "scope"_a = kGlobalScope, WithoutGil())
      .def("wrap", &wrap, "array"_a, "A buffer over the array's own memory. Only for `cpu`.")
      .def("synchronize", &Device::synchronize, WithoutGil())
      .def("reset", &Device::reset, WithoutGil());
}

}  // namespace ingot::python
