#include "codegen/schedule/chains.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "codegen/schedule/chainer.h"
#include "codegen/select/kernel.h"

namespace ingot {
namespace {

using Home = MemoryBlock::Home;

constexpr int kMaxChainSteps = 16;

// Moves a softmax and its scores down to the product that takes them, past the making of that product's other operand.
void gather_attention(std::vector<Step>& steps) {
  const auto reads = [](const Step& step, const Step& writer) {
    return std::ranges::any_of(step.operands,
                               [&](const auto& operand) { return operand.second.buffer == writer.target.buffer; });
  };
  for (auto scores = steps.begin(); steps.end() - scores > 2; ++scores) {
    const auto softmax = scores + 1;
    if (!scores->kernel() || scores->kernel()->row_axis(*scores->group.call) == 1 || softmax->group.reduced.empty())
      continue;
    const auto next = std::find_if(softmax + 1, steps.end(), [&](const Step& step) {
      return step.kind != Step::Kind::Compute || reads(step, *scores) || reads(step, *softmax) ||
             reads(*scores, step) || reads(*softmax, step);
    });
    if (next != steps.end() && next->kernel() && reads(*next, *softmax))
      scores = std::rotate(scores, softmax + 1, next);
  }
}

// The cheapest way to cover the steps with single steps and chains. `rate` prices [first, last], and sets a chain's
// rows.
template <class Rate>
void choose_chains(Chainer& chainer, int steps, const Rate& rate) {
  struct Choice {
    double cost;
    std::optional<Candidate> chain;
    int64_t rows;
  };
  std::vector<Choice> best(steps + 1, {0, std::nullopt, 0});
  for (int first = steps - 1; first >= 0; --first) {
    int64_t rows = 0;
    best[first].cost = rate(first, nullptr, rows) + best[first + 1].cost;
    for (int last = first + 1; last < std::min(steps, first + kMaxChainSteps); ++last) {
      const auto chain = chainer.candidate(first, last);
      const double cost = chain ? rate(first, &*chain, rows) + best[last + 1].cost : best[first].cost;
      if (cost < best[first].cost && rows > 0) best[first] = {cost, chain, rows};
    }
  }
  for (int first = 0; first < steps; ++first) {
    if (const auto& chain = best[first].chain) {
      chainer.apply(*chain, best[first].rows);
      first = chain->last();
    }
  }
}

}  // namespace

// Costs are in bytes moved beyond the fast memory, relative to running each step whole.
void chain_for_speed(Schedule& schedule, const Target& target, int64_t cache) {
  if (!target.threaded || cache == 0) return;
  gather_attention(schedule.steps);
  Chainer chainer(schedule, target);
  choose_chains(chainer, static_cast<int>(schedule.steps.size()), [&](int, const Candidate* chain, int64_t& rows) {
    if (!chain) return 0.0;
    const int64_t images = count_of(images_of(schedule.steps[chain->first], chain->steps[0].axis)).value();
    int64_t weights = 0;
    int64_t packed = 0;  // At run time, for one image. It streams, as it would without the chain.
    for (int index = chain->first; index <= chain->last(); ++index) {
      const Step& step = schedule.steps[index];
      for (const int buffer : step.buffers()) {
        if (schedule.buffers[buffer].home == Home::Weights) weights += schedule.buffers[buffer].bytes;
      }
      if (step.group.call && step.group.call->inputs.size() > 1 && !step.group.call->inputs[1]->known) {
        packed += schedule.buffers[step.access_of(step.group.call->inputs[1]).buffer].bytes / images;
      }
    }
    rows = std::min(chainer.fitting_rows(*chain, cache / 2 - weights), ceil_div(chain->height(), images > 1 ? 1 : 2));
    if (rows == 0) return 0.0;
    const Kernel* tail = schedule.steps[chain->last()].kernel();
    if (tail && rows < chain->height() && rows > tail->tile_rows()) rows -= rows % tail->tile_rows();
    const auto strips = static_cast<double>(images * ceil_div(chain->height(), rows));
    weights += packed / 2;
    double cost = strips * static_cast<double>(weights) / 4;
    for (int index = chain->first; index <= chain->last(); ++index) {
      const Step& step = schedule.steps[index];
      const StripRows& strip = chain->steps[index - chain->first];
      const auto bytes = static_cast<double>(images * strip.height * row_bytes(step, strip));
      // Written and read again, as far as it would not have stayed in fast memory anyway.
      const double spilled = std::clamp(bytes / static_cast<double>(cache) * 2 - 0.5, 0.0, 1.0) * bytes;
      const bool is_read = chainer.is_read_in(step.target.buffer, index + 1, chain->last());
      cost -= spilled * (strip.windowed ? 2 : is_read ? 1 : 0);
      // Kept rows are moved for each strip, and neighbouring workers both make the rows between them.
      constexpr double kBytesPerCycle = 24;
      const double cycles = step.group.call ? step.group.call->as<op::Call>()->kernel->cycles() : 0;
      cost += strips * (static_cast<double>(strip.windowed ? strip.kept * row_bytes(step, strip) : 0) / 2 + 4096) +
              static_cast<double>(std::max<int64_t>(strip.lead - strip.first, 0)) / strip.height * cycles *
                  kBytesPerCycle / 2;
    }
    return cost;
  });
}

void chain_for_space(Schedule& schedule, const Target& target, int64_t bytes) {
  Chainer chainer(schedule, target);
  choose_chains(
      chainer, static_cast<int>(schedule.steps.size()), [&](int first, const Candidate* chain, int64_t& rows) {
        const int last = chain ? chain->last() : first;
        std::set<int> windows;
        for (int index = first; chain && index <= last; ++index) {
          if (chain->steps[index - first].windowed) windows.insert(schedule.steps[index].target.buffer);
        }
        if (chain && chainer.borrowable(*chain)) windows.insert(schedule.steps[last].target.buffer);
        int64_t alive = 0;
        for (int buffer = 0; buffer < std::ssize(chainer.lifetimes()); ++buffer) {
          const Lifetime& life = chainer.lifetimes()[buffer];
          if (schedule.buffers[buffer].takes_arena() && life.first <= last && life.last >= first &&
              !windows.contains(buffer)) {
            alive += schedule.buffers[buffer].bytes;
          }
        }
        double cost = 0;
        if (chain) {
          rows = std::max<int64_t>(chainer.fitting_rows(*chain, bytes - alive), 1);
          alive += chainer.window_bytes(*chain, rows);
          cost = static_cast<double>(chain->steps.size() * ceil_div(chain->height(), rows));
        }
        // Any excess outweighs all the cost of chains, and the largest excess outweighs the others.
        const double excess = static_cast<double>(std::max<int64_t>(alive - bytes, 0)) / static_cast<double>(bytes + 1);
        return cost + (excess > 0 ? 1e9 * std::pow(1 + excess, 16) : 0);
      });
}

}  // namespace ingot
