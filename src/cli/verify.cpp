#include "session/verify.h"

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

// Returns the files that write_reproducer would replace or delete.
Paths list_reproducer_files(const std::filesystem::path& directory) {
  Paths paths{directory / "graph.txt", directory / "code.cpp", directory / "network.ingot"};
  for (const char* prefix : {"input", "expected", "found"}) {
    for (const auto& path : list_tensor_files(directory, prefix)) paths.push_back(path);
  }
  return paths;
}

void write_reproducer(const std::filesystem::path& folder, const Reproducer& reproducer, const Target& target,
                      const GenerateOptions& options) {
  const Program program = generate(reproducer.graph, target, options);
  const Blob network = assemble(program, target);
  write_tensors(folder, "input", reproducer.inputs);
  write_tensors(folder, "expected", {&reproducer.expected, 1});
  write_tensors(folder, "found", {&reproducer.found, 1});
  replace_file(folder / "graph.txt", to_text(reproducer.graph));
  replace_file(folder / "code.cpp", program.source);
  replace_file(folder / "network.ingot", {network.bytes});
}

}  // namespace

void verify_command(const Arguments& arguments) {
  const Job job(arguments, MissingInputs::Random);
  const Session& session = job.session;
  const Model& model = session.file();
  if (session.is_compiled()) fail("{} is already compiled; verify needs the ONNX or TFLite model", model.name);

  const Target target = session.target();
  const GenerateOptions& options = session.options().compile.generate;
  const ImportedModel imported = import_model(model.source(), session.import_options_for(job.inputs));
  const Verdict verdict = verify(imported, job.inputs, [&](const Graph& graph, std::span<const Tensor> inputs) {
    show_progress("compiling");
    const Executable network(session.device(), Binary::open(compile(graph, target, options), model.name));
    show_progress("evaluating");
    return network.run(inputs);
  });
  end_progress();
  if (!verdict.difference) {
    fmt::print("All {} tensors agree with the reference evaluator, layer by layer and end to end ({} on {}).\n",
               verdict.tensors_checked, target.name, session.device().attributes().name);
    return;
  }

  const Difference& difference = *verdict.difference;
  const std::string folder = arguments.output_dir.empty() ? "ingot-reproducer" : arguments.output_dir;
  check_outputs(list_reproducer_files(folder), model, arguments);
  write_reproducer(folder, difference.reproducer, target, options);
  fail("the first tensor that differs is '{}'{}: {}. A reproducer is in {}", difference.tensor,
       difference.only_when_fused ? ", though only in the fused network" : "", difference.how, folder);
}

}  // namespace ingot::cli
