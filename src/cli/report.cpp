#include "cli/report.h"

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "tvm/library.h"

namespace ingot::cli {
namespace {

void publish(const NetworkReport& report, const Arguments& arguments) {
  if (!arguments.html.empty()) replace_file(arguments.html, network_page(report));
  if (!arguments.trace.empty()) replace_file(arguments.trace, trace_json(report));
  arguments.json ? fmt::print("{}\n", network_json(report)) : print_network(report);
}

NetworkReport report_on(const Job& job) {
  return {job.session.file().name, job.network.description(), {}, job.network.device().attributes()};
}

}  // namespace

int64_t NetworkReport::macs() const {
  int64_t sum = 0;
  for (const ProgramStep& step : description.steps) sum += step.macs;
  return sum;
}

int64_t NetworkReport::ram_bytes() const {
  const MemoryUse& memory = description.memory;
  return memory.activations + memory.scratch + memory.fast + memory.state;
}

double NetworkReport::share_of(size_t step) const {
  const auto cost = counts() ? &Sample::count : &Sample::nanoseconds;
  return static_cast<double>(timings[step].median.*cost) / static_cast<double>(std::max<int64_t>(total().*cost, 1));
}

Sample NetworkReport::total() const {
  Sample sum{};
  for (const StepTiming& step : timings) {
    sum.nanoseconds += step.median.nanoseconds;
    sum.count += step.median.count;
  }
  return sum;
}

void inspect_command(const Arguments& arguments) {
  const Model model = Model::read(arguments.file);
  check_outputs({arguments.html}, model, arguments);
  if (tvm::KernelLibrary::is_one(model.file)) {
    const Device device(arguments.device);
    return publish({model.name, load_compiled(model, device).description()}, arguments);
  }
  const Blob network = Binary::is_signature(model.file.bytes) ? model.file : compile_file(model, arguments);
  publish({.name = model.name,
           .description = Binary::open(network, model.name)->description(),
           .signatures = list_signatures(model.source())},
          arguments);
}

void profile_command(const Arguments& arguments) {
  const Job job(arguments, MissingInputs::Random);
  check_outputs({arguments.html, arguments.trace}, job.session.file(), arguments);
  NetworkReport report = report_on(job);
  show_progress("measuring");
  report.timings = time_steps(job.network, job.inputs, {arguments.runs, arguments.seconds});
  end_progress();
  publish(report, arguments);
}

void bench_command(const Arguments& arguments) {
  const Job job(arguments, MissingInputs::Random);
  show_progress("measuring");
  const Timing timing = time_runs(job.network, job.inputs, {arguments.runs, arguments.seconds});
  end_progress();
  arguments.json ? fmt::print("{}\n", timing_json(timing, report_on(job))) : print_timing(timing, report_on(job));
}

void devices_command(const Arguments& arguments) {
  arguments.json ? fmt::print("{}\n", devices_json(list_devices())) : print_devices(list_devices());
}

}  // namespace ingot::cli
