#include "codegen/emit/layout.h"

#include <algorithm>

#include "codegen/schedule/memory_plan.h"
#include "runtime/frame.h"

namespace ingot {
namespace {

using Home = MemoryBlock::Home;

// In the order of first use, so that each step can prefetch the next one's.
void lay_out_weights(Schedule& schedule, const std::vector<StepFunction>& functions, int64_t alignment, bool paged,
                     Program& program) {
  std::vector<bool> placed(schedule.buffers.size());
  std::vector<const MemoryBlock*> order;
  int64_t size = 0;
  for (const StepFunction& function : functions) {
    for (const Parameter& parameter : function.parameters) {
      MemoryBlock& buffer = schedule.buffers[parameter.buffer];
      if (buffer.home != Home::Weights || placed[parameter.buffer]) continue;
      placed[parameter.buffer] = true;
      buffer.offset = round_up(size, paged && buffer.bytes >= kPagedWeightBytes ? kPageBytes : alignment);
      size = buffer.offset + buffer.bytes;
      order.push_back(&buffer);
    }
  }
  program.weights.reserve(size);
  for (const MemoryBlock* buffer : order) {
    program.weights.resize(buffer->offset);
    program.weights.insert(program.weights.end(), buffer->data.bytes().begin(), buffer->data.bytes().end());
  }
}

struct Region {
  std::vector<ProgramBuffer> blocks;
  std::vector<int64_t*> offsets;

  void add(int64_t& offset, int64_t bytes, Lifetime lifetime) {
    blocks.push_back({0, bytes, lifetime.first, lifetime.last});
    offsets.push_back(&offset);
  }

  // Leaves `slack` readable bytes after the last block.
  int64_t plan(int64_t alignment, int64_t slack) {
    const int64_t size = plan_memory(blocks, alignment);
    ensure(is_free_of_overlaps(blocks), "buffers that are alive together do not overlap");
    for (size_t i = 0; i < blocks.size(); ++i) *offsets[i] = blocks[i].offset;
    return blocks.empty() ? 0 : size + slack;
  }
};

}  // namespace

// Workers must not share cache lines more than they have to.
int64_t get_buffer_alignment(const Target& target) {
  return std::max<int64_t>(target.isa->vector_bytes, target.threaded ? 64 : 8);
}

std::vector<int64_t> lay_out_memory(Schedule& schedule, const std::vector<StepFunction>& functions,
                                    const Target& target, Program& program) {
  const int64_t vector_bytes = target.isa->vector_bytes;
  const int64_t alignment = get_buffer_alignment(target);
  lay_out_weights(schedule, functions, alignment, target.threaded, program);

  Region arena;
  Region fast;
  const auto lifetimes = lifetimes_of(schedule);
  for (size_t i = 0; i < schedule.buffers.size(); ++i) {
    MemoryBlock& buffer = schedule.buffers[i];
    if (buffer.home == Home::Tensor && buffer.takes_arena()) {
      arena.add(buffer.input_place, buffer.bytes, {0, std::max(lifetimes[i].last, 0)});
    } else if (buffer.home == Home::State) {
      buffer.offset = round_up(program.state_bytes, alignment);
      program.state_bytes = buffer.offset + buffer.bytes;
    } else if ((buffer.home == Home::Arena || buffer.home == Home::Fast) && lifetimes[i].first >= 0) {
      (buffer.home == Home::Arena ? arena : fast).add(buffer.offset, buffer.bytes, lifetimes[i]);
    }
  }
  std::vector<int64_t> scratch_offsets(functions.size());
  for (int step = 0; step < std::ssize(functions); ++step) {
    const int64_t bytes = functions[step].scratch_bytes;
    if (target.threaded) {
      program.scratch_bytes = std::max(program.scratch_bytes, round_up(bytes, kRegionAlignment));
    } else if (bytes > 0) {
      arena.add(scratch_offsets[step], bytes, {step, step});
    }
  }
  program.arena_bytes = arena.plan(alignment, vector_bytes);
  for (const MemoryBlock& buffer : schedule.buffers) {
    if (buffer.takes_input_place) program.inputs.at(buffer.offset).arena_offset = buffer.input_place;
  }
  program.fast_bytes = round_up(fast.plan(alignment, vector_bytes), kRegionAlignment);
  program.buffers = std::move(arena.blocks);
  return scratch_offsets;
}

}  // namespace ingot
