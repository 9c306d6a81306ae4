// The code of a network binary that carries a TVM kernel library to a device; src/tvm/device_code.cpp lays it out.
// The library's imports resolve to whatever this file and its includes define.
#include "kernels/kernels.h"
#include "ports/cortex-m/heap.h"
#include "ports/tvm/calls.h"
#include "runtime/format.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for the start of the file
extern "C" [[gnu::visibility("hidden")]] uint8_t __ehdr_start[];

namespace ingot::tvm {
namespace {

struct DeviceState {
  RunState run;  // First, where PlanRunner expects it.
  uint32_t next_ticket;
  uint32_t served_ticket;
  Heap pools[kPools];  // Workspaces, then VTCM.
};
static_assert(sizeof(DeviceState) <= kStateBytes);

const format::Range& weights() {
  return reinterpret_cast<const format::Header*>(__ehdr_start + format::kHeaderOffset)->weights;
}

Linkage& linkage() { return *reinterpret_cast<Linkage*>(__ehdr_start + weights().offset + weights().bytes); }

DeviceState& device_state() { return *reinterpret_cast<DeviceState*>(static_cast<uintptr_t>(linkage().state)); }

template <class Use>
auto with_pools(Use use) {
  DeviceState& state = device_state();
  const uint32_t ticket = count_up(state.next_ticket);
  if constexpr (kThreaded) {
    while (__atomic_load_n(&state.served_ticket, __ATOMIC_ACQUIRE) != ticket) {
    }
  }
  const auto result = use(state);
  count_up(state.served_ticket);
  return result;
}

void relocate(Linkage& link) {
  const auto* const fixups = reinterpret_cast<const Fixup*>(&link + 1);
  for (uint32_t index = 0; index < link.fixups; ++index) {
    const uint8_t* const target = __ehdr_start + fixups[index].target;
    __builtin_memcpy(__ehdr_start + fixups[index].place, &target, sizeof target);
  }
  auto* const initializers = reinterpret_cast<void (**)()>(__ehdr_start + link.first_initializer);
  for (uint32_t index = 0; index < link.initializers; ++index) initializers[index]();
  link.is_linked = 1;
}

}  // namespace

RunState& current_run() { return device_state().run; }

void* take_workspace(bool in_vtcm, size_t bytes, size_t alignment) {
  return with_pools([&](DeviceState& state) { return state.pools[in_vtcm].allocate(bytes, alignment); });
}

bool return_workspace(void* data) {
  return with_pools([&](DeviceState& state) {
    const auto* const block = static_cast<const uint8_t*>(data);
    return state.pools[0].release(block) || state.pools[1].release(block);
  });
}

#define INGOT_DEFINE(result, name, parameters, body) \
  extern "C" result name parameters { body; }
INGOT_TVM_CALLBACKS(INGOT_DEFINE)

// What LLVM calls for TVM's intrinsics. INGOT_FLOAT_CALLS gives them the library's calling convention.
#define INGOT_DEFINE_MATH(name) \
  extern "C" INGOT_FLOAT_CALLS float name##f(float x) { return kernels::name(kernels::splat<1>(x))[0]; }
INGOT_DEFINE_MATH(exp)
INGOT_DEFINE_MATH(log)
INGOT_DEFINE_MATH(tanh)
INGOT_DEFINE_MATH(erf)
INGOT_DEFINE_MATH(floor)
INGOT_DEFINE_MATH(ceil)

extern "C" void ingot_entry(Frame* frame, uint32_t worker) {
  const auto& plan = *reinterpret_cast<const Plan*>(frame->weights);
  // A real DSP's loader runs a copy of this code alone, and leaves the library where it cannot be executed.
  if (frame->weights != __ehdr_start + weights().offset) {
    if (worker == 0) ending_of(frame, plan).failed_call = kCannotRun;
    return;
  }
  if (worker != 0) return help(frame, worker);
  Linkage& link = linkage();
  if (!link.is_linked) relocate(link);
  link.state = reinterpret_cast<uintptr_t>(frame->arena);

  DeviceState& state = device_state();
  state.next_ticket = state.served_ticket = 0;
  for (uint32_t pool = 0; pool < kPools; ++pool) {
    state.pools[pool] = Heap(reinterpret_cast<uintptr_t>(frame->tensors[pool]), frame->extents[pool]);
  }
  PlanRunner(frame, plan, __ehdr_start + link.library).lead();
}

}  // namespace ingot::tvm
