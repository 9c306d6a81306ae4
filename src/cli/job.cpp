#include "cli/job.h"

#include "cli/progress.h"
#include "session/values.h"

namespace ingot::cli {
namespace {

// Returns the data for each required input of `session`, then for each overridable one.
std::vector<std::optional<InputData>> read_given_inputs(const Session& session, const Arguments& arguments) {
  std::vector<Signature> inputs = session.inputs();
  inputs.insert(inputs.end(), session.overridable_inputs().begin(), session.overridable_inputs().end());
  return read_input_files(inputs, session.inputs().size(), arguments);
}

// Returns the session that takes the overridable inputs in `given`, and removes from `given` those without data.
Session& select_session(Session& session, std::vector<std::optional<InputData>>& given) {
  const auto first_overridable = given.begin() + std::ssize(session.inputs());
  std::map<std::string, Ints> sizes;
  auto data = first_overridable;
  for (const Signature& input : session.overridable_inputs()) {
    if (*data) sizes[input.name] = (*data)->tensor.sizes();
    ++data;
  }
  given.erase(std::remove(first_overridable, given.end(), std::nullopt), given.end());
  return session.get_overriding_session(sizes);
}

std::vector<Tensor> gather_inputs(Session& session, const std::vector<std::optional<InputData>>& given,
                                  const Arguments& arguments, MissingInputs missing) {
  const std::vector<Signature>& expected = session.inputs();
  std::vector<Tensor> tensors;
  std::optional<Executable> without_inputs;
  for (size_t index = 0; index < expected.size(); ++index) {
    const Signature& input = expected[index];
    if (given[index]) {
      tensors.push_back(given[index]->tensor);
    } else if (missing == MissingInputs::Refuse) {
      fail("input '{0}' is missing; give it as --input {0}=FILE", input.name);
    } else if (input.has_free_axes() || arguments.inputs.empty()) {
      // Compiling without inputs refuses a free shape, and a shape that random values would decide.
      if (!without_inputs) without_inputs = session.network();
      tensors.push_back(random_tensor(input.dtype, without_inputs->description().inputs[index].bounds, index));
    } else {
      Ints sizes;
      for (const SizeRange& range : input.shape.value()) sizes.push_back(range.high);
      tensors.push_back(random_tensor(input.dtype, sizes, index));
    }
  }
  for (size_t index = 0; index < given.size(); ++index) {
    if (!given[index] || !given[index]->convert) continue;
    tensors[index] = given[index]->convert(session.network_for(tensors).description().inputs[index]);
  }
  return tensors;
}

// Returns `model`, after printing a note if it has several signatures and `arguments` select none.
Model note_signatures(Model model, const Arguments& arguments) {
  const std::string note = format_signature_note(model.source(), arguments.signature);
  if (!note.empty()) fmt::print(stderr, "note: {}\n", note);
  return model;
}

}  // namespace

CompileOptions compile_options(const Arguments& arguments) {
  return {.import = {.shapes = arguments.shapes, .max_size = arguments.max_size, .signature = arguments.signature},
          .generate = {.ram_bytes = arguments.ram_bytes, .precision = parse_precision(arguments.precision)},
          .progress = show_progress};
}

void check_outputs(const Paths& output_paths, const Model& model, const Arguments& arguments) {
  Paths input_paths = get_input_paths(arguments);
  input_paths.emplace_back(arguments.labels);
  check_output_paths(output_paths, model, compile_options(arguments).import, input_paths);
}

Blob compile_file(const Model& model, const Arguments& arguments) {
  Blob network =
      compile_for(note_signatures(model, arguments), {arguments.target, compile_options(arguments), arguments.tunes},
                  Device(arguments.device, {.threads = arguments.threads}));
  end_progress();
  return network;
}

Job::Job(const Arguments& arguments, MissingInputs missing)
    : base_session_(note_signatures(Model::read(arguments.file), arguments),
                    Device(arguments.device, {.threads = arguments.threads}),
                    {arguments.target, compile_options(arguments), arguments.tunes}),
      given_inputs_(read_given_inputs(base_session_, arguments)),
      session(select_session(base_session_, given_inputs_)),
      inputs(gather_inputs(session, given_inputs_, arguments, missing)),
      network(session.network_for(inputs)) {
  given_inputs_.clear();
  end_progress();
}

}  // namespace ingot::cli
