// C++17 owners of the handles of ingot.h, which documents what each function does. Failures throw ingot::api::Error.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "ingot/ingot.h"

namespace ingot::api {

class Error : public std::runtime_error {
 public:
  Error() : std::runtime_error(ingot_last_error()) {}
};

template <class Pointee>
Pointee* checked(Pointee* result) {
  return result ? result : throw Error();
}

template <class Number>
Number checked(Number result) {
  return result >= 0 ? result : throw Error();
}

// Copies share the handle.
template <class Object, void (*Release)(Object*)>
class Handle {
 public:
  explicit Handle(Object* object) : object_(checked(object), Release) {}
  Object* get() const { return object_.get(); }

 private:
  std::shared_ptr<Object> object_;
};

inline void call_deleter(DLManagedTensor* tensor) { tensor->deleter(tensor); }

// A result on the host.
class Array : public Handle<DLManagedTensor, call_deleter> {
 public:
  using Handle::Handle;

  const DLTensor& tensor() const { return get()->dl_tensor; }
  std::vector<int64_t> shape() const { return {tensor().shape, tensor().shape + tensor().ndim}; }
  template <class Element>
  Element* data() const {
    return static_cast<Element*>(tensor().data);
  }
};

class Binary : public Handle<ingot_binary, ingot_binary_release> {
 public:
  using Handle::Handle;

  static Binary compile(const std::string& model_path, const std::string& target = "native",
                        const std::vector<ingot_input_shape>& shapes = {}, const std::string& signature = {}) {
    return Binary(ingot_compile_signature(model_path.c_str(), signature.c_str(), target.c_str(), shapes.data(),
                                          static_cast<int>(shapes.size())));
  }
  static Binary open(const std::string& path) { return Binary(ingot_binary_open(path.c_str())); }
  static Binary from_bytes(const void* data, size_t bytes) { return Binary(ingot_binary_from_bytes(data, bytes)); }

  void save(const std::string& path) const { checked(ingot_binary_save(get(), path.c_str())); }
};

class Buffer : public Handle<ingot_buffer, ingot_buffer_release> {
 public:
  using Handle::Handle;

  size_t size() const { return static_cast<size_t>(checked(ingot_buffer_size(get()))); }
  void* host_address() const { return checked(ingot_buffer_host_address(get())); }
  void flush() const { checked(ingot_buffer_flush(get())); }
  void invalidate() const { checked(ingot_buffer_invalidate(get())); }
  void write(size_t offset, const void* from, size_t bytes) const {
    checked(ingot_buffer_write(get(), offset, from, bytes));
  }
  void read(size_t offset, void* to, size_t bytes) const { checked(ingot_buffer_read(get(), offset, to, bytes)); }
  void copy(size_t offset, const Buffer& from, size_t from_offset, size_t bytes) const {
    checked(ingot_buffer_copy(get(), offset, from.get(), from_offset, bytes));
  }
};

class Tensor : public Handle<ingot_tensor, ingot_tensor_release> {
 public:
  using Handle::Handle;

  static Tensor borrow(const DLTensor& tensor) { return Tensor(ingot_tensor_borrow(&tensor)); }
  static Tensor adopt(DLManagedTensor* tensor) { return Tensor(ingot_tensor_adopt(tensor)); }
  static Tensor in_buffer(const Buffer& buffer, size_t offset, ingot_dtype dtype, const std::vector<int64_t>& shape) {
    return Tensor(ingot_tensor_in_buffer(buffer.get(), offset, dtype, shape.data(), static_cast<int>(shape.size())));
  }

  void write(const DLTensor& from) const { checked(ingot_tensor_write(get(), &from)); }
  Array read() const { return Array(ingot_tensor_read(get())); }
};

class Device : public Handle<ingot_device, ingot_device_release> {
 public:
  explicit Device(const std::string& name = "cpu", int threads = 0)
      : Handle(ingot_device_open(name.c_str(), threads)) {}

  ingot_device_attributes attributes() const {
    ingot_device_attributes attributes{};
    checked(ingot_device_get_attributes(get(), &attributes));
    return attributes;
  }
  Buffer allocate(size_t bytes, const char* scope = nullptr, size_t alignment = 0) const {
    return Buffer(ingot_buffer_allocate(get(), bytes, scope, alignment));
  }
  Buffer workspace(size_t bytes, const char* scope = nullptr) const {
    return Buffer(ingot_buffer_workspace(get(), bytes, scope));
  }
  Buffer wrap(void* data, size_t bytes) const { return Buffer(ingot_buffer_wrap(get(), data, bytes)); }
  void synchronize() const { checked(ingot_device_synchronize(get())); }
  void reset() const { checked(ingot_device_reset(get())); }
};

class Executable : public Handle<ingot_executable, ingot_executable_release> {
 public:
  Executable(const Device& device, const Binary& binary, const ingot_regions& regions = {})
      : Handle(ingot_executable_load(device.get(), binary.get(), &regions)) {}

  ingot_memory_use memory() const {
    ingot_memory_use use{};
    checked(ingot_executable_get_memory(get(), &use));
    return use;
  }
  int input_count() const { return checked(ingot_executable_input_count(get())); }
  int output_count() const { return checked(ingot_executable_output_count(get())); }
  const ingot_tensor_info& input(int index) const { return *checked(ingot_executable_input(get(), index)); }
  const ingot_tensor_info& output(int index) const { return *checked(ingot_executable_output(get(), index)); }
  int input_index(const std::string& name) const { return checked(ingot_executable_input_index(get(), name.c_str())); }
  int output_index(const std::string& name) const {
    return checked(ingot_executable_output_index(get(), name.c_str()));
  }

  std::vector<Array> run(const std::vector<DLTensor>& inputs, const ingot_run_options& options = {}) const {
    std::vector<DLManagedTensor*> outputs(static_cast<size_t>(output_count()));
    checked(ingot_executable_run(get(), inputs.data(), static_cast<int>(inputs.size()), outputs.data(), output_count(),
                                 &options));
    return {outputs.begin(), outputs.end()};
  }
  std::vector<ingot_sample> measure(const std::vector<DLTensor>& inputs, size_t runs) const {
    std::vector<ingot_sample> samples(runs);
    checked(ingot_executable_measure(get(), inputs.data(), static_cast<int>(inputs.size()), samples.data(),
                                     static_cast<int>(runs)));
    return samples;
  }

  void bind_input(int index, const Tensor& tensor) const {
    checked(ingot_executable_bind_input(get(), index, tensor.get()));
  }
  void bind_output(int index, const Tensor& tensor) const {
    checked(ingot_executable_bind_output(get(), index, tensor.get()));
  }
  Tensor allocate_input(int index) const { return Tensor(ingot_executable_allocate_input(get(), index)); }
  Tensor allocate_output(int index) const { return Tensor(ingot_executable_allocate_output(get(), index)); }
  void verify() const { checked(ingot_executable_verify(get())); }
  void trigger(const ingot_run_options& options = {}) const { checked(ingot_executable_trigger(get(), &options)); }
  Array read_output(int index) const { return Array(ingot_executable_read_output(get(), index)); }
  void reset_state() const { checked(ingot_executable_reset_state(get())); }
};

class Future : public Handle<ingot_future, ingot_future_release> {
 public:
  using Handle::Handle;

  // False if the task has not ended in time.
  bool wait(int64_t timeout_ms = -1) const { return checked(ingot_future_wait(get(), timeout_ms)) == 0; }
};

class Executor : public Handle<ingot_executor, ingot_executor_release> {
 public:
  using Group = std::vector<Executable>;

  explicit Executor(const Device& device) : Handle(ingot_executor_create(device.get())) {}

  void submit(const Group& group) const { insert(group, INGOT_AT_END, nullptr); }
  void submit_before(const Group& group, const Executable& other) const { insert(group, INGOT_BEFORE, other.get()); }
  void submit_after(const Group& group, const Executable& other) const { insert(group, INGOT_AFTER, other.get()); }
  void trigger(const ingot_run_options& options = {}) const { checked(ingot_executor_trigger(get(), &options)); }
  Future trigger_async(const ingot_run_options& options = {}, ingot_callback callback = nullptr,
                       void* context = nullptr) const {
    return Future(ingot_executor_trigger_async(get(), &options, callback, context));
  }

 private:
  void insert(const Group& group, ingot_placement placement, const ingot_executable* reference) const {
    std::vector<ingot_executable*> handles;
    handles.reserve(group.size());
    for (const Executable& executable : group) handles.push_back(executable.get());
    checked(ingot_executor_submit(get(), handles.data(), static_cast<int>(handles.size()), placement, reference));
  }
};

}  // namespace ingot::api
