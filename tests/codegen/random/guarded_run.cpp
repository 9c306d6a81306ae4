#include "guarded_run.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <thread>

#include "graph/error.h"
#include "runtime/frame.h"
#include "runtime/network.h"

namespace ingot::testing {
namespace {

class GuardedMemory {
 public:
  explicit GuardedMemory(Guard guard) : guard_(guard) {}
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() {
    for (const auto& mapping : mappings_) ::munmap(mapping.data(), mapping.size());
  }

  uint8_t* allocate(int64_t bytes, int64_t alignment, std::span<const std::byte> content = {},
                    int access = PROT_READ | PROT_WRITE) {
    const int64_t page = ::sysconf(_SC_PAGESIZE);
    const int64_t inner = round_up(bytes, page);
    void* mapped = ::mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ensure(mapped != MAP_FAILED, "memory can be mapped");
    std::byte* start = mappings_.emplace_back(static_cast<std::byte*>(mapped), inner + 2 * page).data() + page;
    ::mprotect(start, inner, PROT_READ | PROT_WRITE);
    std::fill_n(start, inner, std::byte{0xFF});
    std::byte* data = guard_ == Guard::Before ? start : start + inner - round_up(bytes, alignment);
    std::ranges::copy(content, data);
    ::mprotect(start, inner, access);
    return reinterpret_cast<uint8_t*>(data);
  }

 private:
  Guard guard_;
  std::vector<std::span<std::byte>> mappings_;
};

}  // namespace

std::vector<Tensor> run_guarded(const Program& program, const Blob& binary, std::span<const Tensor> inputs,
                                uint32_t workers, Guard guard) {
  GuardedMemory memory(guard);
  std::vector<void*> tensors;
  std::vector<int32_t> extents(program.extent_slots, -1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors.push_back(
        memory.allocate(std::ssize(inputs[i].bytes()), size_of(inputs[i].dtype()), inputs[i].bytes(), PROT_READ));
    for (int axis = 0; axis < inputs[i].rank(); ++axis) {
      const int slot = program.inputs[i].slots[axis];
      if (slot >= 0) extents.at(slot) = static_cast<int32_t>(inputs[i].sizes()[axis]);
    }
  }
  for (const ProgramTensor& output : program.outputs) {
    tensors.push_back(memory.allocate(count_of(output.bounds) * size_of(output.dtype), size_of(output.dtype)));
  }

  uint8_t* file =
      memory.allocate(std::ssize(binary.bytes), ::sysconf(_SC_PAGESIZE), binary.bytes, PROT_READ | PROT_EXEC);
  std::barrier<> barrier(workers);
  Frame frame{
      .weights = memory.allocate(std::ssize(program.weights), kRegionAlignment, program.weights, PROT_READ),
      .arena = memory.allocate(program.arena_bytes, kRegionAlignment),
      .scratch = memory.allocate(program.scratch_bytes * workers, kRegionAlignment),
      .fast = memory.allocate(program.fast_bytes * workers, kRegionAlignment),
      .tensors = tensors.data(),
      .extents = extents.data(),
      .workers = workers,
      .sync =
          [](Frame* running, uint32_t, uint32_t) {
            static_cast<std::barrier<>*>(running->team)->arrive_and_wait();
            return true;
          },
      .team = &barrier,
  };
  {
    const auto entry = reinterpret_cast<Entry>(file + Network(file).header().entry);
    std::vector<std::jthread> team;
    for (uint32_t worker = 0; worker < workers; ++worker) team.emplace_back(entry, &frame, worker);
  }
  if (frame.fault != Fault::None) fail("step {} faulted", uint32_t{frame.fault_step});

  std::vector<Tensor> outputs;
  for (const ProgramTensor& output : program.outputs) {
    Ints sizes = output.bounds;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (output.slots[axis] >= 0) sizes[axis] = extents.at(output.slots[axis]);
    }
    const auto* data = static_cast<const std::byte*>(tensors[inputs.size() + outputs.size()]);
    const std::span<std::byte> copy = outputs.emplace_back(output.dtype, sizes).bytes();
    std::copy_n(data, copy.size(), copy.begin());
  }
  return outputs;
}

}  // namespace ingot::testing
