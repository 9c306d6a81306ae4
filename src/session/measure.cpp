#include "session/measure.h"

#include <algorithm>
#include <cmath>

#include "codegen/compile.h"
#include "session/values.h"

namespace ingot {
namespace {

constexpr int kMaxRuns = 1'000'000;
constexpr int kMaxProfiledRuns = 1000;

// Warms the caches, and returns how many runs fit the budget.
int warm_up(const Executable& network, std::span<const Tensor> inputs, const Budget& budget) {
  if (network.device().attributes().emulated) return budget.runs.value_or(1);
  const auto runs_in = [](double seconds, const Sample& run) {
    return static_cast<int>(std::clamp(seconds * 1e9 / static_cast<double>(run.nanoseconds + 1), 1.0, 1.0 * kMaxRuns));
  };
  const Sample cold = network.measure(inputs, 1).front();
  const Sample warm = network.measure(inputs, runs_in(std::min(budget.seconds / 10, 0.1), cold)).back();
  return budget.runs.value_or(runs_in(budget.seconds, warm));
}

// By nearest rank, for times and counts apart.
Sample quantile(std::vector<Sample>& samples, double share) {
  const auto rank = std::max<int64_t>(std::llround(std::ceil(share * static_cast<double>(samples.size()))) - 1, 0);
  const auto of = [&](int64_t Sample::* field) {
    std::ranges::nth_element(samples, samples.begin() + rank, {}, field);
    return samples[rank].*field;
  };
  return {of(&Sample::nanoseconds), of(&Sample::count)};
}

// Times a chain of dependent additions, which take a cycle each.
double cycles_per_nanosecond(const Device& device, const Target& target) {
  constexpr int kRounds = 1 << 16;
  constexpr int kLinks = 16;
  Program chain;
  chain.source = fmt::format(R"(#include "runtime/frame.h"
extern "C" void ingot_entry(ingot::Frame* frame, uint32_t worker) {{
  uint32_t sum = 0;
  const uint32_t term = frame->workers;
#pragma unroll {1}
  for (int link = 0; worker == 0 && link < {0} * {1}; ++link) {{
    sum += term;
    __asm__ volatile("" : "+r"(sum));
  }}
}})",
                             kRounds, kLinks);
  const Executable probe(device, Binary::open(assemble(chain, target), "the clock probe"));
  return 1.0 * kRounds * kLinks / static_cast<double>(time_runs(probe, {}, {.runs = 20}).least.nanoseconds);
}

double peak_macs_per_cycle(const Isa& isa, DType type) {
  if (type == DType::F32) return isa.floats.macs_per_cycle;
  if (!is_narrow_integer(type)) return 0;
  double peak = 0;
  const auto consider = [&](const DotForm& form) {
    if (size_of(form.a) >= size_of(type)) peak = std::max(peak, form.macs_per_cycle);
  };
  for (const DotForm& form : {isa.words, isa.bytes, isa.matrices}) consider(form);
  for (const SpecialForm& special : isa.special) consider(special.form);
  return peak;
}

void add_shares_of_peak(const Executable& network, std::vector<StepTiming>& timings) {
  const DeviceAttributes& device = network.device().attributes();
  const Target target = find_target(network.description().target);
  // A counter covers all workers, and its unit stands for a cycle.
  const bool counted = !device.counter.empty();
  if (!counted && device.emulated) return;
  const double worker_cycles_per_unit = counted ? 1 : cycles_per_nanosecond(network.device(), target) * device.threads;
  for (size_t index = 0; index < timings.size(); ++index) {
    const ProgramStep& step = network.description().steps[index];
    const Sample& cost = timings[index].median;
    const double peak = peak_macs_per_cycle(*target.isa, step.dtype) * worker_cycles_per_unit *
                        static_cast<double>(counted ? cost.count : cost.nanoseconds);
    if (step.macs > 0 && peak > 0) timings[index].share_of_peak = static_cast<double>(step.macs) / peak;
  }
}

}  // namespace

Timing time_runs(const Executable& network, std::span<const Tensor> inputs, const Budget& budget) {
  const int runs = warm_up(network, inputs, budget);
  std::vector<Sample> samples = network.measure(inputs, runs);
  return {runs, quantile(samples, 0), quantile(samples, 0.5), quantile(samples, 0.99)};
}

std::vector<Sample> median_step_times(const Executable& network, std::span<const Tensor> inputs, const Budget& budget) {
  const int runs = std::min(warm_up(network, inputs, budget), kMaxProfiledRuns);
  std::vector<std::vector<Sample>> samples(network.description().steps.size());
  for (int run = 0; run < runs; ++run) {
    const std::vector<Sample> steps = network.profile(inputs);
    for (size_t step = 0; step < samples.size(); ++step) samples[step].push_back(steps.at(step));
  }
  std::vector<Sample> medians;
  medians.reserve(samples.size());
  for (std::vector<Sample>& step : samples) medians.push_back(quantile(step, 0.5));
  return medians;
}

std::vector<StepTiming> time_steps(const Executable& network, std::span<const Tensor> inputs, const Budget& budget) {
  std::vector<StepTiming> timings;
  for (const Sample& median : median_step_times(network, inputs, budget)) timings.push_back({median});
  try {
    add_shares_of_peak(network, timings);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): without clang the clock is unknown, but the times stand
  }
  return timings;
}

std::vector<bool> find_float_detours(const std::vector<ProgramStep>& steps) {
  const auto is_quantized = [](const ProgramStep& step) { return is_narrow_integer(step.dtype); };
  const auto first = std::ranges::find_if(steps, is_quantized);
  const auto after_last = std::find_if(steps.rbegin(), steps.rend(), is_quantized).base();
  std::vector<bool> detours(steps.size());
  for (auto step = first; step < after_last; ++step) detours[step - steps.begin()] = is_float(step->dtype);
  return detours;
}

}  // namespace ingot
