#include "codegen/schedule/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace ingot {

// Largest first, each into the lowest gap that its contemporaries leave.
int64_t plan_memory(std::vector<ProgramBuffer>& blocks, int64_t alignment) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return blocks[index].bytes; });
  // Placed blocks are filed by stretches of steps, so that the time follows the number of true neighbours.
  constexpr int kStretch = 32;
  std::map<int, std::vector<const ProgramBuffer*>> placed;
  int64_t size = 0;
  for (const size_t index : order) {
    ProgramBuffer& block = blocks[index];
    std::vector<std::pair<int64_t, int64_t>> taken;
    for (int stretch = block.first_step / kStretch; stretch <= block.last_step / kStretch; ++stretch) {
      for (const ProgramBuffer* other : placed[stretch]) {
        const int meeting = std::max(block.first_step, other->first_step);
        if (meeting / kStretch != stretch || meeting > std::min(block.last_step, other->last_step)) continue;
        taken.emplace_back(other->offset, other->offset + other->bytes);
      }
      placed[stretch].push_back(&block);
    }
    std::ranges::sort(taken);
    block.offset = 0;
    for (const auto& [begin, end] : taken) {
      if (block.offset + block.bytes <= begin) break;
      block.offset = std::max(block.offset, round_up(end, alignment));
    }
    size = std::max(size, block.offset + block.bytes);
  }
  return size;
}

// Replays the run, keeping the live blocks ordered by address.
bool is_free_of_overlaps(const std::vector<ProgramBuffer>& blocks) {
  std::vector<std::tuple<int, bool, int64_t, int64_t>> events;  // Step, whether it is a release, begin, end.
  for (const ProgramBuffer& block : blocks) {
    if (block.bytes == 0) continue;
    events.emplace_back(block.first_step, false, block.offset, block.offset + block.bytes);
    events.emplace_back(block.last_step, true, block.offset, block.offset + block.bytes);
  }
  std::ranges::sort(events);
  std::map<int64_t, int64_t> live;
  for (const auto& [step, releases, begin, end] : events) {
    if (releases) {
      live.erase(begin);
      continue;
    }
    const auto after = live.lower_bound(end);
    if (after != live.begin() && std::prev(after)->second > begin) return false;
    live.emplace(begin, end);
  }
  return true;
}

}  // namespace ingot
