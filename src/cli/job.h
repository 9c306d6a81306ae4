// What the commands that run a network share: a session, inputs from files, and the network for them.
#pragma once

#include "cli/commands.h"
#include "cli/input_files.h"
#include "session/output_files.h"
#include "session/session.h"

namespace ingot::cli {

CompileOptions compile_options(const Arguments& arguments);
// Throws an Error if one of `output_paths` is another, or a file that the command reads. Call it before any write.
void check_outputs(const Paths& output_paths, const Model& model, const Arguments& arguments);
// Compiles the file for --target, or else for --device.
Blob compile_file(const Model& model, const Arguments& arguments);

enum class MissingInputs : uint8_t { Refuse, Random };

class Job {
  Session base_session_;
  std::vector<std::optional<InputData>> given_inputs_;  // For each input of `session`.

 public:
  Job(const Arguments& arguments, MissingInputs missing);

  Session& session;  // Takes the overridable inputs that the arguments give.
  std::vector<Tensor> inputs;
  Executable network;
};

}  // namespace ingot::cli
