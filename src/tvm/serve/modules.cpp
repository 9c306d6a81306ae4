#include "tvm/serve/modules.h"

#include <bit>

#include "tvm/graph_executable.h"
#include "tvm/graph_executor.h"
#include "tvm/kernel_program.h"

namespace ingot::tvm {
namespace {

double seconds_of(std::span<const Sample> samples) {
  double seconds = 0;
  for (const Sample& sample : samples) seconds += static_cast<double>(sample.nanoseconds) * 1e-9;
  return seconds;
}

class ExecutorModule final : public Module, public std::enable_shared_from_this<ExecutorModule> {
 public:
  ExecutorModule(Executable executable, DeviceId named) : executor(std::move(executable)), named_(named) {}

  FunctionPointer find(const std::string& name) override {
    static const std::map<std::string_view, Value (*)(ExecutorModule&, const Arguments&)> methods = {
        {"set_input", method<&ExecutorModule::set_input>},
        {"set_input_zero_copy", method<&ExecutorModule::set_input_zero_copy>},
        {"set_output_zero_copy", method<&ExecutorModule::set_output_zero_copy>},
        {"get_input", method<&ExecutorModule::get_input>},
        {"get_output", method<&ExecutorModule::get_output>},
        {"get_input_index", method<&ExecutorModule::get_input_index>},
        {"get_output_index", method<&ExecutorModule::get_output_index>},
        {"get_num_inputs", [](ExecutorModule& self, const Arguments&) { return Value(self.executor.input_count()); }},
        {"get_num_outputs", [](ExecutorModule& self, const Arguments&) { return Value(self.executor.output_count()); }},
        {"get_input_info", refuse_map},
        {"get_output_info", refuse_map},
        {"load_params", method<&ExecutorModule::load_params>},
        {"share_params", method<&ExecutorModule::share_params>},
        {"run", method<&ExecutorModule::run>},
        {"run_from_inputs", method<&ExecutorModule::run_from_inputs>},
    };
    const auto found = methods.find(name);
    if (found == methods.end()) return nullptr;
    const auto self = shared_from_this();
    const auto call = [self, body = found->second](const Arguments& arguments) { return body(*self, arguments); };
    if (name != "run") return make_function(call);
    return make_function(call, [self](const Arguments&, int runs) {
      return seconds_of(self->executor.executable().measure_trigger(runs));
    });
  }

  GraphExecutor executor;

 private:
  template <auto kMember>
  static Value method(ExecutorModule& self, const Arguments& arguments) {
    return value_from(kMember, self, arguments);
  }

  // TVM's GraphModule insists that these exist.
  static Value refuse_map(ExecutorModule&, const Arguments&) { fail("RPC cannot carry the map that this would give"); }

  static DeviceTensor tensor_at(const Arguments& arguments, size_t at) { return arguments.get<Array>(at).tensor(); }

  int input_at(const Arguments& arguments, size_t at) const {
    const auto* name = arguments.find<std::string>(at);
    return name ? executor.executable().input_index(*name) : arguments.integer(at);
  }

  int output_at(const Arguments& arguments, size_t at) const {
    const auto* name = arguments.find<std::string>(at);
    return name ? executor.executable().output_index(*name) : arguments.integer(at);
  }

  void set_input(const Arguments& arguments) { executor.set_input(input_at(arguments, 0), tensor_at(arguments, 1)); }

  void set_input_zero_copy(const Arguments& arguments) {
    executor.set_input_zero_copy(input_at(arguments, 0), tensor_at(arguments, 1));
  }

  void set_output_zero_copy(const Arguments& arguments) {
    executor.set_output_zero_copy(output_at(arguments, 0), tensor_at(arguments, 1));
  }

  // GraphModule takes none for an unknown name, and decides itself whether that is an error.
  Value get_input(const Arguments& arguments) {
    if (const auto* name = arguments.find<std::string>(0); name && !executor.find_input(*name)) return {};
    return Array::of(executor.input(input_at(arguments, 0)), named_);
  }

  Value get_output(const Arguments& arguments) {
    if (arguments.size() < 2) return Array::of(executor.output(output_at(arguments, 0)), named_);
    executor.copy_output(output_at(arguments, 0), tensor_at(arguments, 1));
    return {};
  }

  Value get_input_index(const Arguments& arguments) {
    return executor.find_input(arguments.get<std::string>(0)).value_or(-1);
  }

  Value get_output_index(const Arguments& arguments) { return output_at(arguments, 0); }

  void load_params(const Arguments& arguments) {
    executor.load_params(parse_parameters(bytes_of(arguments.get<ByteString>(0).content)));
  }

  void share_params(const Arguments& arguments) {
    const auto* owner = dynamic_cast<const ExecutorModule*>(arguments.get<ModulePointer>(0).get());
    if (!owner) fail("parameters can only be shared with another graph executor");
    executor.share_params(owner->executor, parse_parameters(bytes_of(arguments.get<ByteString>(1).content)));
  }

  void run(const Arguments& /*none*/) { executor.run(); }

  // For `benchmark(end_to_end=True)`. The first two arguments name the host.
  void run_from_inputs(const Arguments& arguments) {
    for (size_t at = 2; at < arguments.size(); at += 2)
      executor.set_input(input_at(arguments, at), tensor_at(arguments, at + 1));
    executor.run();
    for (int index = 0; index < executor.output_count(); ++index) executor.output(index).read();
  }

  DeviceId named_;  // What the client calls the device.
};

// One kernel, which is set up again whenever anything but the data of its arguments changes.
class KernelCaller {
 public:
  KernelCaller(Device device, LibraryPointer library, std::string name)
      : device_(std::move(device)), library_(std::move(library)), call_{std::move(name)} {}

  Value call(const Arguments& arguments, const Request& request = {}) {
    std::vector<KernelArgument> given;
    std::vector<Binding> tensors;
    Description operands;
    for (size_t at = 0; at < arguments.size(); ++at) {
      if (const auto* array = arguments.find<Array>(at)) {
        const DeviceTensor tensor = array->tensor();
        given.emplace_back(TensorArgument{static_cast<int32_t>(tensors.size()), 0, tensor.dtype(), tensor.sizes(),
                                          array->device.type});
        operands.inputs.push_back(fixed_tensor("", tensor.dtype(), tensor.sizes()));
        tensors.emplace_back(tensor);
      } else if (const auto* real = arguments.find<double>(at)) {
        given.emplace_back(*real);
      } else {
        given.push_back(arguments.find<std::monostate>(at) ? KernelArgument() : arguments.get<int64_t>(at));
      }
    }
    if (!program_ || given != call_.arguments) {
      program_.reset();
      call_.arguments = std::move(given);
      program_.emplace(device_, library_, std::vector{call_}, operands);
    }
    for (const Binding& tensor : tensors) {
      if (!program_->is_aligned(tensor)) fail("a tensor's offset must be a multiple of {}", kRegionAlignment);
    }
    program_->run_or_fail(tensors, request);
    return value_of(program_->result_of(0));
  }

 private:
  static Value value_of(const CallResult& result) {
    using enum TypeCode;
    if (result.type == Null) return {};
    if (result.type == Float) return std::bit_cast<double>(result.value);
    if (result.type == Int || result.type == Unsigned || result.type == Bool) return static_cast<int64_t>(result.value);
    fail("the result has type code {}, and only numbers can be returned", static_cast<int>(result.type));
  }

  Device device_;
  LibraryPointer library_;
  KernelCall call_;
  std::optional<KernelProgram> program_;
};

// What load_module() gives.
class LoadedModule : public Module, public std::enable_shared_from_this<LoadedModule> {
 public:
  // Without its parameters. Its own graph, if `graph_json` is absent.
  virtual std::shared_ptr<ExecutorModule> create(std::optional<std::string_view> graph_json, DeviceId named) const = 0;

 protected:
  FunctionPointer factory_function(const Parameters* parameters) {
    return make_function([self = shared_from_this(), parameters](const Arguments& arguments) {
      const auto module = self->create(std::nullopt, served(arguments.get<DeviceId>(0)));
      if (parameters) module->executor.load_params(*parameters);
      return ModulePointer(module);
    });
  }
};

// Both a factory and, for clients that have no GraphModule, an executor.
class NetworkModule final : public LoadedModule {
 public:
  NetworkModule(Device device, std::shared_ptr<const Binary> binary)
      : device_(std::move(device)), binary_(std::move(binary)) {
    binary_->check_runs_on(device_.attributes().processor, device_.attributes().name);
  }

  std::shared_ptr<ExecutorModule> create(std::optional<std::string_view>, DeviceId named) const override {
    return std::make_shared<ExecutorModule>(Executable(device_, binary_), named);
  }

  FunctionPointer find(const std::string& name) override {
    if (name == "default") return factory_function(nullptr);
    if (!own_) own_ = create(std::nullopt, {kCpuType, 0});
    return own_->find(name);
  }

 private:
  Device device_;
  std::shared_ptr<const Binary> binary_;
  ModulePointer own_;
};

class LibraryModule final : public LoadedModule {
 public:
  LibraryModule(Device device, LibraryPointer library) : device_(std::move(device)), library_(std::move(library)) {
    const KernelProgram trial(device_, library_, {});  // So that loading is what names a wrong processor or import.
  }

  std::shared_ptr<ExecutorModule> create(std::optional<std::string_view> graph_json, DeviceId named) const override {
    const KernelGraph graph = parse_graph(graph_json ? *graph_json : library_->factory().value().graph);
    return std::make_shared<ExecutorModule>(graph_executable(device_, library_, graph, {.device_type = named.type}),
                                            named);
  }

  FunctionPointer find(const std::string& name) override {
    if (const std::optional<Factory>& factory = library_->factory()) {
      if (name == factory->name) return factory_function(&factory->parameters);
      if (name == "get_graph_json") return make_function([json = factory->graph](const Arguments&) { return json; });
    }
    if (!library_->find(name)) return nullptr;
    const auto kernel = std::make_shared<KernelCaller>(device_, library_, name);
    return make_function([kernel](const Arguments& arguments) { return kernel->call(arguments); },
                         [kernel](const Arguments& arguments, int calls) {
                           std::vector<Sample> samples(calls);
                           kernel->call(arguments, {.runs = samples});
                           return seconds_of(samples);
                         });
  }

 private:
  Device device_;
  LibraryPointer library_;
};

}  // namespace

ModulePointer load_module(const Device& device, const Blob& file, const std::string& name) {
  if (KernelLibrary::is_one(file)) {
    return std::make_shared<LibraryModule>(device, std::make_shared<const KernelLibrary>(file, name));
  }
  if (!Binary::is_signature(file.bytes)) {
    fail("{} is neither a network binary nor a shared library; the server compiles and links nothing", name);
  }
  return std::make_shared<NetworkModule>(device, Binary::open(file, name));
}

ModulePointer create_executor(std::string_view graph_json, const ModulePointer& module, DeviceId named) {
  const auto* loaded = dynamic_cast<const LoadedModule*>(module.get());
  if (!loaded) fail("a graph executor needs a module that load_module gave");
  return loaded->create(graph_json, served(named));
}

}  // namespace ingot::tvm
