// Devices, buffers and tensors.
#include "api/handles.h"
#include "device/dlpack.h"
#include "runtime/frame.h"

using namespace ingot;
using namespace ingot::c_api;

static_assert(INGOT_FLOAT32 == static_cast<int>(DType::F32) && INGOT_UINT2 + 1 == kDTypeCount);

namespace {

std::string_view scope_named(const char* scope) { return scope ? scope : kGlobalScope; }

}  // namespace

int ingot_list_devices(ingot_device_visitor visit, void* context) {
  return guarded([&] {
    for (const DeviceListing& device : list_devices()) {
      required(visit, "visit")(context, device.name.c_str(), device.available, device.detail.c_str());
    }
  });
}

ingot_device* ingot_device_open(const char* name, int threads) {
  return guarded([&] { return new ingot_device{Device(required(name, "name"), {.threads = threads})}; });
}

int ingot_device_get_attributes(const ingot_device* device, ingot_device_attributes* attributes) {
  return guarded([&] {
    const DeviceAttributes& its = value_of(device).attributes();
    *required(attributes, "attributes") = {its.name.c_str(), its.target.c_str(), its.threads,         its.pointer_bits,
                                           its.memory_bytes, its.fast_bytes,     its.counter.c_str(), its.emulated};
  });
}

int ingot_device_synchronize(const ingot_device* device) {
  return guarded([&] { value_of(device).synchronize(); });
}

int ingot_device_reset(const ingot_device* device) {
  return guarded([&] { value_of(device).reset(); });
}

void ingot_device_release(ingot_device* device) { delete device; }

ingot_buffer* ingot_buffer_allocate(const ingot_device* device, size_t bytes, const char* scope, size_t alignment) {
  if (alignment == 0) alignment = kRegionAlignment;
  return guarded([&] { return new ingot_buffer{value_of(device).allocate(bytes, scope_named(scope), alignment)}; });
}

ingot_buffer* ingot_buffer_workspace(const ingot_device* device, size_t bytes, const char* scope) {
  return guarded([&] { return new ingot_buffer{value_of(device).workspace(bytes, scope_named(scope))}; });
}

ingot_buffer* ingot_buffer_wrap(const ingot_device* device, void* data, size_t bytes) {
  const std::shared_ptr<std::byte> unowned(std::shared_ptr<void>(), static_cast<std::byte*>(data));
  return guarded([&] { return new ingot_buffer{value_of(device).wrap(unowned, bytes)}; });
}

int64_t ingot_buffer_size(const ingot_buffer* buffer) {
  return guarded([&] { return static_cast<int64_t>(value_of(buffer).size()); });
}

void* ingot_buffer_host_address(const ingot_buffer* buffer) {
  return guarded([&] {
    std::byte* address = value_of(buffer).host_address();
    if (!address) fail("the host cannot reach this buffer's bytes: read and write it instead");
    return address;
  });
}

int ingot_buffer_flush(const ingot_buffer* buffer) {
  return guarded([&] { value_of(buffer).flush(); });
}

int ingot_buffer_invalidate(const ingot_buffer* buffer) {
  return guarded([&] { value_of(buffer).invalidate(); });
}

int ingot_buffer_write(const ingot_buffer* buffer, size_t offset, const void* from, size_t bytes) {
  return guarded([&] { value_of(buffer).write(span_of(static_cast<const std::byte*>(from), bytes, "from"), offset); });
}

int ingot_buffer_read(const ingot_buffer* buffer, size_t offset, void* to, size_t bytes) {
  return guarded([&] { value_of(buffer).read(span_of(static_cast<std::byte*>(to), bytes, "to"), offset); });
}

int ingot_buffer_copy(const ingot_buffer* to, size_t offset, const ingot_buffer* from, size_t from_offset,
                      size_t bytes) {
  return guarded([&] { value_of(to).copy_from(value_of(from), from_offset, offset, bytes); });
}

void ingot_buffer_release(ingot_buffer* buffer) { delete buffer; }

ingot_tensor* ingot_tensor_borrow(const DLTensor* tensor) {
  return guarded([&] { return new ingot_tensor{from_dlpack(*required(tensor, "tensor"))}; });
}

ingot_tensor* ingot_tensor_adopt(DLManagedTensor* tensor) {
  return guarded([&] {
    const std::shared_ptr<DLManagedTensor> owner(required(tensor, "tensor"), CallDeleter{});
    return new ingot_tensor{from_dlpack(tensor->dl_tensor, owner)};
  });
}

ingot_tensor* ingot_tensor_in_buffer(const ingot_buffer* buffer, size_t offset, ingot_dtype dtype, const int64_t* shape,
                                     int rank) {
  return guarded([&] {
    if (static_cast<uint32_t>(dtype) >= kDTypeCount) fail("there is no element type {}", static_cast<int>(dtype));
    const auto sizes = span_of(shape, rank, "shape");
    return new ingot_tensor{
        DeviceTensor(value_of(buffer), static_cast<DType>(dtype), {sizes.begin(), sizes.end()}, offset)};
  });
}

int ingot_tensor_write(const ingot_tensor* tensor, const DLTensor* from) {
  return guarded([&] {
    const auto* placed = std::get_if<DeviceTensor>(&value_of(tensor));
    if (!placed) fail("the tensor is the caller's own memory: write to that");
    placed->write(from_dlpack(*required(from, "from")));
  });
}

DLManagedTensor* ingot_tensor_read(const ingot_tensor* tensor) {
  return guarded([&] { return to_dlpack(content_of(value_of(tensor))).release(); });
}

void ingot_tensor_release(ingot_tensor* tensor) { delete tensor; }
