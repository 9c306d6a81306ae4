#include <algorithm>

#include "codegen/schedule/schedule.h"

namespace ingot {

std::vector<Lifetime> lifetimes_of(const Schedule& schedule) {
  std::vector<Lifetime> lifetimes(schedule.buffers.size(), {-1, -1});
  std::vector<std::pair<int, int>> loops;
  std::vector<int> open_loops;
  for (int index = 0; index < std::ssize(schedule.steps); ++index) {
    const Step& step = schedule.steps[index];
    for (const int buffer : step.buffers()) {
      auto& [first, last] = lifetimes[buffer];
      if (first < 0) first = schedule.buffers[buffer].takes_input_place ? 0 : index;
      last = index;
    }
    if (step.kind == Step::Kind::BeginLoop) open_loops.push_back(index);
    if (step.kind != Step::Kind::EndLoop) continue;
    loops.emplace_back(open_loops.back(), index);
    open_loops.pop_back();
  }
  // What a loop takes from outside is needed again on its next trip.
  for (const auto& [begin, end] : loops) {
    for (int index = begin; index < end; ++index) {
      for (const int buffer : schedule.steps[index].buffers()) {
        if (lifetimes[buffer].first < begin) lifetimes[buffer].last = std::max(lifetimes[buffer].last, end);
      }
    }
  }
  // A chain's steps take turns, so only a window that keeps no rows is dead between them.
  for (const Chain& chain : schedule.chains) {
    std::vector<int> passing;
    for (int index = chain.first; index <= chain.last; ++index) {
      const Step& step = schedule.steps[index];
      if (step.strip.value().windowed && step.strip->kept == 0) passing.push_back(step.target.buffer);
      for (const int buffer : step.buffers()) {
        if (std::ranges::find(passing, buffer) != passing.end()) continue;
        lifetimes[buffer] = {std::min(lifetimes[buffer].first, chain.first),
                             std::max(lifetimes[buffer].last, chain.last)};
      }
    }
    if (chain.borrowed) lifetimes[schedule.steps[chain.last].target.buffer].first = chain.last + 1;
  }
  return lifetimes;
}

}  // namespace ingot
