// Times of whole runs and of their steps, and how near the steps come to the processor's limit.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "device/executable.h"

namespace ingot {

// A number of runs if that is given, else a time. An emulator counts exactly, so it runs only once.
struct Budget {
  std::optional<int> runs;
  double seconds = 1;
};

struct Timing {
  int runs;
  Sample least;
  Sample median;
  Sample p99;
};

Timing time_runs(const Executable& network, std::span<const Tensor> inputs, const Budget& budget);

std::vector<Sample> median_step_times(const Executable& network, std::span<const Tensor> inputs, const Budget& budget);

struct StepTiming {
  Sample median;
  // Its multiply-accumulates a cycle, over the most that the workers' instruction set allows in its type.
  std::optional<double> share_of_peak;
};

std::vector<StepTiming> time_steps(const Executable& network, std::span<const Tensor> inputs, const Budget& budget);

// Whether each step computes in floats between steps that compute in narrow integers.
std::vector<bool> find_float_detours(const std::vector<ProgramStep>& steps);

}  // namespace ingot
