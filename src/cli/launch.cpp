// The configuration files of TVM's Hexagon launcher. Paths in them count from the current folder, as they do there.
#include <algorithm>

#include <fmt/ranges.h>
#include "cli/job.h"
#include "cli/progress.h"
#include "tvm/graph_executable.h"
#include "tvm/json.h"

namespace ingot::cli {
namespace {

struct Launch {
  std::string library;
  std::string graph;
  std::vector<Tensor> inputs;
  Paths input_paths;  // Of the configuration, the graph and the inputs.
};

Tensor read_input(const tvm::Json& input) {
  input.allow_keys({"file", "shape", "dtype"});
  const std::string path = input["file"].text();
  const DType dtype = input["dtype"].dtype();
  const Ints sizes = input["shape"].sizes();
  const Blob file = read_whole_file(path);
  if (const int64_t bytes = count_of(sizes) * size_of(dtype); bytes != file.bytes.size()) {
    input.refuse(fmt::format("is {} {}, which takes {} bytes, but {} has {}", name_of(dtype), describe(to_shape(sizes)),
                             bytes, path, file.bytes.size()));
  }
  Tensor tensor(dtype, sizes);
  std::ranges::copy(file.bytes, tensor.bytes().begin());
  return tensor;
}

Launch read_config(const std::string& path) {
  const Blob file = read_whole_file(path);
  try {
    const tvm::Json config = tvm::Json::parse(file.text());
    config.allow_keys({"model-library", "model-json", "inputs"});
    Launch launch{config["model-library"].text(), config.has("model-json") ? config["model-json"].text() : ""};
    launch.input_paths = {path, launch.graph};
    for (const tvm::Json& input : config["inputs"].items()) {
      launch.inputs.push_back(read_input(input));
      launch.input_paths.emplace_back(input["file"].text());
    }
    return launch;
  } catch (const Error& error) {
    fail("cannot use {}: {}", path, error.what());
  }
}

Executable load(const Model& model, const Launch& launch, const Arguments& arguments) {
  const Device device(arguments.device, {.threads = arguments.threads});
  if (tvm::KernelLibrary::is_one(model.file)) return tvm::open_model(device, model.file, model.name, launch.graph);
  return Session(model, device, {.compile = compile_options(arguments)}).network_for(launch.inputs);
}

std::string get_output_path(int index) { return fmt::format("output{}.dat", index); }

std::string write_output(const Tensor& output, int index) {
  const std::string path = get_output_path(index);
  replace_file(path, {output.bytes()});
  return fmt::format(R"({{"file": "{}", "shape": [{}], "dtype": "{}"}})", path, fmt::join(output.sizes(), ", "),
                     name_of(output.dtype()));
}

}  // namespace

void launch_command(const Arguments& arguments) {
  const Launch launch = read_config(arguments.in_config);
  const Model file = Model::read(launch.library);
  const Executable network = load(file, launch, arguments);
  end_progress();
  const Description& model = network.description();
  Paths output_paths{arguments.out_config};
  for (int index = 0; index < model.outputs.size(); ++index) output_paths.emplace_back(get_output_path(index));
  check_output_paths(output_paths, file, {}, launch.input_paths);
  if (launch.inputs.size() < model.inputs.size()) {
    fail("{} has no input {}, '{}'", arguments.in_config, launch.inputs.size(),
         model.inputs[launch.inputs.size()].name);
  }
  for (int index = 0; index < launch.inputs.size(); ++index) network.bind_input(index, launch.inputs[index]);
  for (int index = 0; index < model.outputs.size(); ++index) network.allocate_output(index);
  const Sample cost = network.measure_trigger(1).front();

  std::string outputs;
  for (int index = 0; index < model.outputs.size(); ++index) {
    outputs += fmt::format("{}\n    {}", index == 0 ? "" : ",", write_output(network.output(index), index));
  }
  const int64_t microseconds = ceil_div(cost.nanoseconds, 1000);
  replace_file(arguments.out_config,
               fmt::format("{{\n  \"pcycles\": {},\n  \"usecs\": {},\n  \"outputs\": [{}\n  ]\n}}\n", cost.count,
                           microseconds, outputs));
  const std::string& counter = network.device().attributes().counter;
  fmt::print("finished in {} us{}\n", microseconds, counter.empty() ? "" : fmt::format(", {} {}", cost.count, counter));
}

}  // namespace ingot::cli
