// The functions of the steps. Steps with the same code, such as repeated layers, share one.
#pragma once

#include "codegen/emit/step_writer.h"
#include "codegen/program.h"

namespace ingot {

struct StepFunction {
  std::string name;  // For an extent or a loop, the function gives the scalar that it needs.
  std::vector<Parameter> parameters;
  bool parallel = false;
  int64_t scratch_bytes = 0;
  bool scalar = false;  // It leaves vectors unused that would be a hundred times as quick.
};

struct StepFunctions {
  std::string source;
  std::vector<StepFunction> steps;
};

StepFunctions write_functions(const Schedule& schedule, const Target& target);

ProgramStep describe_step(const Step& step, const StepFunction& function, const Schedule& schedule);

}  // namespace ingot
