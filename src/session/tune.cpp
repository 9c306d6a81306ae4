#include "session/tune.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "session/measure.h"
#include "session/values.h"

namespace ingot {
namespace {

constexpr int kRanks = 6;
constexpr int kTurns = 5;
constexpr double kSecondsForATurn = 0.04;
constexpr double kLeastGain = 1.03;  // Less may be noise.

class Tuner {
 public:
  Tuner(const Model& model, const Target& target, const CompileOptions& options, const Device& device)
      : graph_(import_model(model.source(), options.import).graph),
        target_(target),
        options_(options),
        device_(device) {
    for (const Port& port : graph_.inputs) {
      inputs_.push_back(random_tensor(port.value->dtype, bounds_of(port.value->shape), inputs_.size()));
    }
  }

  // First each product's plan, then the size of strips. The defaults stay unless they lose.
  Tuning tune() const {
    const std::map<std::string, int> ranks = quickest_ranks();
    std::vector<Trial> trials{trial({})};
    for (const int percent : {100, 50, 200, 0}) trials.push_back(trial({ranks, percent}));
    std::vector<std::vector<double>> times(trials.size());
    for (int turn = 0; turn < kTurns; ++turn) {
      for (size_t i = 0; i < trials.size(); ++i) {
        times[i].push_back(static_cast<double>(time_runs(trials[i].network, inputs_, kTurn).median.nanoseconds));
      }
    }
    return trials[quickest(times)].tuning;
  }

 private:
  static constexpr Budget kTurn{.seconds = kSecondsForATurn};

  struct Trial {
    Tuning tuning;
    std::vector<ProgramStep> steps;
    Executable network;
  };

  Trial trial(const Tuning& tuning) const {
    if (options_.progress) options_.progress("tuning");
    GenerateOptions options = options_.generate;
    options.tuning = tuning;
    const Program program = generate(graph_, target_, options);
    return {tuning, program.steps, Executable(device_, Binary::open(assemble(program, target_), "a trial network"))};
  }

  // By medians; the first wins unless another is clearly quicker.
  static int quickest(std::vector<std::vector<double>> times) {
    std::vector<double> medians;
    for (std::vector<double>& turns : times) {
      std::ranges::sort(turns);
      medians.push_back(turns[turns.size() / 2] * (medians.empty() ? 1 : kLeastGain));
    }
    return static_cast<int>(std::ranges::min_element(medians) - medians.begin());
  }

  // One network for each rank tries that rank in all products at once. Without chains, each has a time of its own.
  std::map<std::string, int> quickest_ranks() const {
    std::vector<Trial> trials{trial({.strip_percent = 0})};
    for (int rank = 1; rank < kRanks; ++rank) {
      Tuning tuning{.strip_percent = 0};
      for (const ProgramStep& step : trials[0].steps) tuning.ranks[step.choice] = rank;
      trials.push_back(trial(tuning));
    }
    std::map<std::string, std::vector<std::vector<double>>> times;
    for (int turn = 0; turn < kTurns; ++turn) {
      for (int rank = 0; rank < kRanks; ++rank) {
        const std::vector<Sample> steps = median_step_times(trials[rank].network, inputs_, kTurn);
        for (size_t i = 0; i < steps.size(); ++i) {
          auto& of_ranks =
              times.try_emplace(trials[rank].steps[i].choice, kRanks, std::vector<double>(kTurns)).first->second;
          of_ranks[rank][turn] += static_cast<double>(steps[i].nanoseconds);
        }
      }
    }
    std::map<std::string, int> ranks;
    for (const auto& [choice, of_ranks] : times) {
      if (!choice.empty()) ranks[choice] = quickest(of_ranks);
    }
    return ranks;
  }

  const Graph graph_;
  const Target& target_;
  const CompileOptions& options_;
  const Device& device_;
  std::vector<Tensor> inputs_;
};

Blob saved(const Tuning& tuning) {
  std::ostringstream text;
  text << tuning.strip_percent << '\n';
  for (const auto& [choice, rank] : tuning.ranks) text << std::quoted(choice) << ' ' << rank << '\n';
  return Blob::copy_of(std::as_bytes(std::span(text.view())));
}

Tuning restored(const Blob& blob) {
  std::istringstream text{std::string(blob.text())};
  Tuning tuning;
  text >> tuning.strip_percent;
  for (std::string choice; text >> std::quoted(choice);) text >> tuning.ranks[choice];
  return tuning;
}

}  // namespace

Blob compile_tuned(const Model& model, const Target& target, CompileOptions options, const Device& device) {
  const DeviceAttributes& attributes = device.attributes();
  if (attributes.emulated) fail("tuning needs real hardware, and {} is an emulator", attributes.name);
  if (options.generate.ram_bytes) fail("tuning cannot be combined with a RAM budget");
  const Model snapshot = model.with_external_data(options.import);
  const Key key = compile_key(snapshot, target, options).add("tuning").add(attributes.name).add(attributes.threads);
  options.generate.tuning =
      restored(cached(key, [&] { return saved(Tuner(snapshot, target, options, device).tune()); }));
  return compile(snapshot, target, options);
}

}  // namespace ingot
