#include <algorithm>

#include "codegen/emit/program_writer.h"
#include "codegen/program.h"
#include "codegen/schedule/chains.h"
#include "codegen/select/select.h"
#include "graph/error.h"
#include "passes/passes.h"

namespace ingot {
namespace {

int64_t ram_of(const Program& program) {
  return program.arena_bytes + program.scratch_bytes + program.fast_bytes + program.state_bytes;
}

[[noreturn]] void refuse_budget(int64_t budget, const Program& smallest) {
  std::vector<int64_t> alive(smallest.steps.size() + 1);
  for (const ProgramBuffer& buffer : smallest.buffers) {
    for (int step = buffer.first_step; step <= buffer.last_step; ++step) alive[step] += buffer.bytes;
  }
  const size_t peak = std::ranges::max_element(alive) - alive.begin();
  fail("the network does not fit in {} bytes of RAM; the least that would do is {}, and its peak is at step {} ({})",
       budget, ram_of(smallest), peak, peak < smallest.steps.size() ? smallest.steps[peak].layers : "the inputs");
}

// The scheduler sees neither scratch memory nor gaps, so it is asked for less and less until the whole plan fits.
Program fit_in_ram(const Graph& graph, Schedule whole, const Target& target, int64_t budget) {
  for (size_t input = 0; input < graph.inputs.size(); ++input) whole.buffers[input].takes_input_place = true;
  Program smallest = write_program(graph, whole, target);
  // The same series whatever the budget, so that the size that a refusal names is one that works.
  for (int64_t aim = ram_of(smallest); ram_of(smallest) > budget; aim = aim * 31 / 32) {
    if (aim * 2 <= ram_of(smallest)) refuse_budget(budget, smallest);
    Schedule chained = whole;
    chain_for_space(chained, target, aim);
    Program program = write_program(graph, std::move(chained), target);
    if (ram_of(program) < ram_of(smallest)) smallest = std::move(program);
  }
  return smallest;
}

}  // namespace

// Each stage replaces the graph, so that no more than two forms of the weights are in memory at once.
Program generate(Graph graph, const Target& target, const GenerateOptions& options) {
  graph = optimize(std::move(graph), target.isa->arithmetic);
  if (target.isa->whole_vectors && !target.isa->vector_floats) graph = lower_input_quantization(graph);
  const bool is_math_portable = needs_portable_math(graph);
  // Merging again joins what several products ask of one operand, such as a change of signedness.
  graph = merge_duplicates(select_kernels(graph, target, options));
  Schedule schedule = make_schedule(graph);
  if (!options.ram_bytes) chain_for_speed(schedule, target, target.cache_bytes * options.tuning.strip_percent / 100);
  Program program = options.ram_bytes ? fit_in_ram(graph, std::move(schedule), target, *options.ram_bytes)
                                      : write_program(graph, std::move(schedule), target);
  // See kernels/transcendental.h.
  if (is_math_portable) program.source.insert(0, "#define INGOT_PORTABLE_MATH\n");
  return program;
}

}  // namespace ingot
