#include "codegen/emit/program_writer.h"

#include <algorithm>
#include <set>

#include "codegen/emit/layout.h"

namespace ingot {
namespace {

using Home = MemoryBlock::Home;

ProgramTensor describe_tensor(const Port& port) {
  ProgramTensor tensor{port.name, port.value->dtype, bounds_of(port.value->shape), {}, {}, port.quantization};
  for (const Dim& dim : port.value->shape) {
    tensor.lows.push_back(std::max<int64_t>(dim.low(), 0));
    tensor.slots.push_back(dim.slot());
  }
  return tensor;
}

// A chain's steps take turns, so users see them as one. Gives the number that each step goes by, and then their count.
std::vector<int> describe_steps(const Schedule& schedule, const std::vector<StepFunction>& functions,
                                Program& program) {
  std::vector<bool> continues(functions.size());
  for (const Chain& chain : schedule.chains)
    std::fill_n(continues.begin() + chain.first + 1, chain.last - chain.first, true);
  std::vector<int> numbers;
  std::set<std::string_view> function_names;
  for (size_t i = 0; i < functions.size(); ++i) {
    const ProgramStep step = describe_step(schedule.steps[i], functions[i], schedule);
    if (schedule.steps[i].kind == Step::Kind::Compute && function_names.insert(functions[i].name).second) {
      program.functions.push_back({functions[i].name, step.layers.empty() ? step.kernel : step.layers});
    }
    if (continues[i]) {
      ProgramStep& whole = program.steps.back();
      if (!whole.layers.ends_with(step.layers)) whole.layers += (whole.layers.empty() ? "" : ", ") + step.layers;
      whole.kernel += " > " + step.kernel;
      if (step.macs > whole.macs) whole.dtype = step.dtype;
      whole.macs += step.macs;
      whole.bytes += step.bytes;
    } else {
      program.steps.push_back(step);
    }
    numbers.push_back(static_cast<int>(program.steps.size()) - 1);
    program.threaded = program.threaded || functions[i].parallel;
  }
  numbers.push_back(static_cast<int>(program.steps.size()));
  return numbers;
}

// Writes the body of `run`, which every worker goes through in step with the others.
class RunWriter : public Text {
 public:
  RunWriter(const Schedule& schedule, const std::vector<StepFunction>& functions, std::vector<int64_t> scratch_offsets,
            const std::vector<int>& numbers, const Target& target)
      : schedule_(schedule),
        functions_(functions),
        scratch_offsets_(std::move(scratch_offsets)),
        numbers_(numbers),
        target_(target) {
    auto chain = schedule.chains.begin();
    for (int index = 0; index < std::ssize(schedule.steps); ++index) {
      if (chain != schedule.chains.end() && chain->first == index) {
        write_chain(*chain);
        index = chain++->last;
      } else {
        write_step(index);
      }
    }
  }

 private:
  std::string base_of(int index) const {
    const MemoryBlock& buffer = schedule_.buffers[index];
    if (const auto window = windows_.find(index); window != windows_.end()) return window->second;
    if (buffer.home == Home::Tensor) return fmt::format("static_cast<uint8_t*>(tensors[{}])", buffer.offset);
    const char* region = buffer.home == Home::Weights ? "weights"
                         : buffer.home == Home::Arena ? "arena"
                         : buffer.home == Home::Fast  ? "fast"
                                                      : "state";
    return fmt::format("{} + {}", region, buffer.offset);
  }

  std::string call_of(int index) {
    const StepFunction& function = functions_[index];
    if (!target_.threaded && function.scratch_bytes > 0) line("w.scratch = arena + {};", scratch_offsets_[index]);
    std::string text = function.name + "(w";
    for (const auto& [buffer, offset, dtype, written, image_strides] : function.parameters) {
      text += fmt::format(", ({}{}*)({}) + {}", written ? "" : "const ", type_text(dtype), base_of(buffer), offset);
      for (size_t axis = 0; axis < image_strides.size() && !windows_.contains(buffer); ++axis) {
        if (images_[axis] != 1)
          text +=
              fmt::format(" + {} * ptrdiff_t({})", coordinate_text("image", images_, axis), image_strides[axis].text());
      }
    }
    return text + ")";
  }

  // Whether only worker 0 takes part in a step.
  bool is_serial(int index) const {
    return index < std::ssize(functions_) && schedule_.steps[index].kind == Step::Kind::Compute &&
           !functions_[index].parallel;
  }

  void finish(int index, bool joins) { line("if (!w.finish({}, {})) return;", numbers_[index + 1], joins); }

  // The copies into the state are the last steps, and run either all or not at all: a fault skips each of them, and
  // the deadline no longer applies once the first is reached. Only worker 0 acts on `cancel`.
  void write_commit_condition() {
    line("if (w.worker == 0) w.frame->cancel = 0;");
    line("if (w.frame->fault == Fault::None)");
  }

  void write_step(int index) {
    const Step& step = schedule_.steps[index];
    const bool is_last = index + 1 == std::ssize(functions_);
    switch (step.kind) {
      case Step::Kind::Compute:
        if (schedule_.writes_state(step)) write_commit_condition();
        line("{}{};", is_serial(index) && target_.threaded ? "if (w.worker == 0) " : "", call_of(index));
        return finish(index, !is_last && !(is_serial(index) && is_serial(index + 1)));
      case Step::Kind::DefineExtent:
        line("w.define_extent({}, {}, {});", step.extent.slot(), call_of(index), step.extent.bound());
        return finish(index, true);
      case Step::Kind::BeginLoop:
        open("for ({0} = 0;; ++{0})", step.extent.text());
        line("w.step = {};", numbers_[index]);
        line("const bool goes_on = {} < {} && {};", step.extent.text(), step.trips.text(), call_of(index));
        // All read the condition before any can overwrite it.
        finish(index, true);
        return line("if (!goes_on) break;");
      case Step::Kind::EndLoop:
        close();
        line("w.step = {};", numbers_[index]);
        return finish(index, false);
    }
  }

  void write_chain(const Chain& chain) {
    int64_t warm_up = 0;
    for (int index = chain.first; index <= chain.last; ++index) {
      const StripRows& rows = schedule_.steps[index].strip.value();
      warm_up = std::max(warm_up, ceil_div(rows.lead - rows.first, rows.rate));
    }
    const int result = schedule_.steps[chain.last].target.buffer;
    const std::string home = base_of(result);
    if (chain.borrowed) windows_[result] = fmt::format("arena + {}", schedule_.buffers[*chain.borrowed].arena_offset());
    const Step& last = schedule_.steps[chain.last];
    images_.assign(last.group.space.begin(), last.group.space.begin() + last.strip.value().axis);
    open("for (int image = 0; image < {}; ++image)", count_of(images_).text());
    open("for (Strips strips(w, {}, {}, {}); strips.next();)", schedule_.steps[chain.last].strip.value().height,
         chain.rows, warm_up);
    for (int index = chain.first; index <= chain.last; ++index) {
      const Step& step = schedule_.steps[index];
      const StripRows& rows = step.strip.value();
      line("static constexpr StripRows kRows{}{{{}, {}, {}, {}, {}}};", index, rows.height, rows.rate, rows.lead,
           rows.first, rows.kept);
      if (rows.windowed) {
        line("uint8_t* const window{0} = strips.slide({1}, kRows{0}, {2});", index, base_of(step.target.buffer),
             step.target.strides[rows.axis].value() * size_of(step.root->dtype));
        windows_[step.target.buffer] = fmt::format("window{}", index);
      }
      line("if (strips.select(kRows{})) {};", index, call_of(index));
    }
    close();
    close();
    if (chain.borrowed) {
      line("__builtin_memmove({}, {}, {});", home, base_of(result), schedule_.buffers[result].bytes);
      windows_.erase(result);
    }
    finish(chain.last, true);
  }

  const Schedule& schedule_;
  const std::vector<StepFunction>& functions_;
  const std::vector<int64_t> scratch_offsets_;
  const std::vector<int>& numbers_;
  const Target& target_;
  std::map<int, std::string> windows_;
  Shape images_;  // Of the chain that is being written.
};

// The extents of outputs get slots of their own, after those that the steps use.
void write_output_extents(const Graph& graph, Program& program, Text& out) {
  for (const Port& port : graph.outputs) {
    ProgramTensor& tensor = program.outputs.emplace_back(describe_tensor(port));
    for (int axis = 0; axis < port.value->rank(); ++axis) {
      if (port.value->dim(axis).is_static()) continue;
      tensor.slots[axis] = program.extent_slots++;
      out.line("if (w.worker == 0) w.frame->extents[{}] = {};", tensor.slots[axis], port.value->dim(axis).text());
    }
  }
}

constexpr std::string_view kSource = R"(#define INGOT_ISA "kernels/isa/{isa}"
#include "kernels/kernels.h"

namespace ingot::kernels {{

{functions}static void run(Work& w, uint8_t* fast) {{
  const uint8_t* const weights = w.frame->weights;
  uint8_t* const arena = w.frame->arena;
  uint8_t* const state = w.frame->state;
  void* const* const tensors = w.frame->tensors;
  int32_t* const e = w.extents;
{run}}}

extern "C" [[gnu::visibility("default")]] void ingot_entry(Frame* frame, uint32_t worker) {{
  int32_t e[{extents} + 1] = {{}};
  for (int slot = 0; slot < {given_extents}; ++slot) e[slot] = frame->extents[slot];
  Work w{{frame, worker, {workers}, frame->scratch + worker * size_t({scratch}), e}};
  if ({matrices}) Isa::enter_matrix_unit();
  run(w, frame->fast + worker * size_t({fast}));
  if ({matrices}) Isa::leave_matrix_unit();
}}

}}  // namespace ingot::kernels
)";

}  // namespace

Program write_program(const Graph& graph, Schedule schedule, const Target& target) {
  Program program;
  const StepFunctions functions = write_functions(schedule, target);
  const std::vector<int> numbers = describe_steps(schedule, functions.steps, program);
  for (const Port& port : graph.inputs) program.inputs.push_back(describe_tensor(port));
  program.extent_slots = graph.extent_count;
  RunWriter run(schedule, functions.steps, lay_out_memory(schedule, functions.steps, target, program), numbers, target);
  for (ProgramBuffer& buffer : program.buffers) {
    buffer.first_step = numbers[buffer.first_step];
    buffer.last_step = numbers[buffer.last_step];
  }
  write_output_extents(graph, program, run);
  const std::string_view matrix_tile = target.isa->matrices.tile;
  program.source = fmt::format(
      kSource, fmt::arg("isa", target.isa->header), fmt::arg("functions", functions.source),
      fmt::arg("run", run.text()), fmt::arg("extents", schedule.extent_count),
      fmt::arg("given_extents", graph.extent_count), fmt::arg("workers", target.threaded ? "frame->workers" : "1"),
      fmt::arg("scratch", program.scratch_bytes), fmt::arg("fast", program.fast_bytes),
      fmt::arg("matrices", !matrix_tile.empty() && functions.source.find(matrix_tile) != std::string::npos));
  return program;
}

}  // namespace ingot
