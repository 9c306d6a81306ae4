#include "cli/commands.h"
#include "cli/job.h"
#include "codegen/library.h"

namespace ingot::cli {
namespace {

void note_scalar_steps(const std::vector<ProgramStep>& steps) {
  std::string numbers;
  for (size_t index = 0; index < steps.size(); ++index) {
    if (steps[index].kernel.ends_with(kScalarMark)) numbers += fmt::format(" {}", index);
  }
  if (numbers.empty()) return;
  fmt::print(stderr, "note: these of the {} steps run in scalar code (`ingot inspect` names them):{}\n", steps.size(),
             numbers);
}

}  // namespace

void compile_command(const Arguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path output =
      arguments.output.empty() ? fs::path(arguments.file).stem().concat(".ingot") : fs::path(arguments.output);
  const Model model = Model::read(arguments.file);
  check_outputs({output}, model, arguments);
  const Blob network = compile_file(model, arguments);
  if (!arguments.library_dir.empty()) {
    const Target target = find_target(Binary::from_bytes(network.bytes)->description().target);
    const CompileOptions options = compile_options(arguments);
    const Program program = generate(import_model(model.source(), options.import).graph, target, options.generate);
    const Library library = make_library(program, target, output.stem().string());
    check_outputs(
        {output, library.get_archive_path(arguments.library_dir), library.get_header_path(arguments.library_dir)},
        model, arguments);
    library.write(arguments.library_dir);
  }
  replace_file(output, {network.bytes});
  note_scalar_steps(Binary::open(network, output.string())->description().steps);
}

}  // namespace ingot::cli
