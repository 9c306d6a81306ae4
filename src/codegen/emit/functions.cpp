#include "codegen/emit/functions.h"

#include <algorithm>
#include <unordered_map>

#include "codegen/select/kernel.h"

namespace ingot {
namespace {

std::string kind_of(const Step& step) {
  if (step.kind != Step::Kind::Compute) return step.kind == Step::Kind::DefineExtent ? "extent" : "loop";
  if (const Kernel* kernel = step.kernel()) return kernel->name();
  if (step.group.members.empty()) return "copy";
  if (step.root->as<op::Scatter>()) return "scatter";
  return step.group.reduced.empty() ? "element-wise" : "reduce";
}

std::string signature_of(const std::vector<Parameter>& parameters) {
  std::string text = "(const Work& w";
  for (size_t i = 0; i < parameters.size(); ++i) {
    text +=
        fmt::format(", {}{}* __restrict p{}", parameters[i].written ? "" : "const ", type_text(parameters[i].dtype), i);
  }
  return text + ")";
}

}  // namespace

StepFunctions write_functions(const Schedule& schedule, const Target& target) {
  std::vector<int64_t> strip_rows(schedule.steps.size());
  for (const Chain& chain : schedule.chains) {
    for (int i = chain.first; i <= chain.last; ++i) strip_rows[i] = schedule.steps[i].strip.value().rate * chain.rows;
  }
  StepFunctions functions;
  std::unordered_map<std::string, std::string> names;
  for (const Step& step : schedule.steps) {
    const size_t index = functions.steps.size();
    StepFunction& function = functions.steps.emplace_back();
    if (step.kind == Step::Kind::EndLoop) continue;
    StepWriter out(step, schedule, target, strip_rows[index]);
    if (step.kind != Step::Kind::Compute) {
      out.line("return {};", out.scalar(step.root));
    } else if (const Kernel* kernel = step.kernel()) {
      kernel->write(*step.group.call, out);
    } else {
      write_loops(out);
    }
    const std::string code = fmt::format("{} {{\n  const int32_t* __restrict e = w.extents;\n{}}}\n\n",
                                         signature_of(out.parameters()), out.text());
    const std::string kind = kind_of(step);
    const auto [known, is_new] =
        names.try_emplace(code, fmt::format("step{}_{}", index, kind.substr(0, kind.find_first_of(" ,-"))));
    if (is_new) functions.source += fmt::format("[[gnu::noinline]] static auto {}{}", known->second, code);
    function = {known->second, out.parameters(), out.is_parallel(), out.scratch_bytes()};
    const bool scalar_tiles = step.kernel() && !is_byte(step.group.call->inputs[0]->dtype);
    function.scalar =
        target.isa->whole_vectors && step.kind == Step::Kind::Compute && (scalar_tiles || out.lanes() == 1);
  }
  return functions;
}

ProgramStep describe_step(const Step& step, const StepFunction& function, const Schedule& schedule) {
  ProgramStep description{"", kind_of(step), step.root ? step.root->dtype : DType::Bool, 0, 0};
  std::vector<std::string_view> layers;
  for (const Value& node : step.group.members.empty() && step.root ? Values{step.root} : step.group.members) {
    if (!node->origin || node->origin->empty() || std::ranges::find(layers, *node->origin) != layers.end()) continue;
    description.layers += (layers.empty() ? "" : ", ") + *node->origin;
    layers.emplace_back(*node->origin);
  }
  if (function.scalar) description.kernel += kScalarMark;
  if (const Kernel* kernel = step.kernel()) {
    description.macs = kernel->macs();
    description.choice = kernel->choice();
    description.dtype = step.group.call->inputs[0]->dtype;
  }
  for (const Parameter& parameter : function.parameters) description.bytes += schedule.buffers[parameter.buffer].bytes;
  return description;
}

}  // namespace ingot
