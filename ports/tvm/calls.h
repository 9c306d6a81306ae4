// Runs a Plan, and defines what its kernels call back. Freestanding: the host and every device include it once.
//
// Worker 0 calls the kernels. The others wait at the Frame's barrier until a kernel launches a parallel task.
#pragma once

#include <stddef.h>

#include "ports/tvm/plan.h"
#include "runtime/frame.h"
#include "runtime/port.h"

namespace ingot::tvm {

// DLPack's DLTensor.
struct KernelTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  ElementType element;
  const int64_t* sizes;
  const int64_t* strides;
  uint64_t byte_offset;
};

struct TaskGroup {
  uint32_t* arrivals;  // At its barrier.
  int32_t tasks;
};

using Kernel = int (*)(Word* arguments, TypeCode* types, int count, Word* result, TypeCode* result_type, void* unused);
using ParallelTask = int (*)(int task, TaskGroup* group, void* closure);

struct RunState {
  Frame* frame;
  Ending* ending;
  bool is_over;
  bool is_parallel;
  ParallelTask task;
  void* closure;
  TaskGroup group;
  uint32_t arrivals;
  uint32_t task_failed;
  uint32_t has_message;
};
static_assert(sizeof(KernelTensor) + sizeof(Word) + sizeof(TypeCode) <= kBytesPerArgument);

// The file that includes this one defines these three. Any worker may call them.
RunState& current_run();
void* take_workspace(bool in_vtcm, size_t bytes, size_t alignment);
bool return_workspace(void* data);

constexpr bool kThreaded = port::kMaxWorkers > 1;

// Returns what it held. A core that has one worker may have no atomic instructions.
inline uint32_t count_up(uint32_t& counter) {
  if constexpr (kThreaded) return __atomic_fetch_add(&counter, 1, __ATOMIC_ACQ_REL);
  return counter++;
}

// The first message of a call is kept: later ones are its consequences.
inline int refuse(const char* text, const char* more = "") {
  RunState& run = current_run();
  if (count_up(run.has_message) != 0) return -1;
  char* next = run.ending->message;
  const char* const last = next + sizeof run.ending->message - 1;
  while (*text != '\0' && next != last) *next++ = *text++;
  while (*more != '\0' && next != last) *next++ = *more++;
  *next = '\0';
  return -1;
}

inline void do_share(RunState& run, uint32_t worker) {
  const auto task = static_cast<int32_t>(worker);
  if (task < run.group.tasks && run.task(task, &run.group, run.closure) != 0) count_up(run.task_failed);
}

// False if the run is to be abandoned.
inline bool share_out(RunState& run, ParallelTask task, void* closure, int32_t tasks) {
  run.task = task;
  run.closure = closure;
  run.arrivals = 0;
  run.group = {&run.arrivals, tasks};
  run.is_parallel = true;
  run.frame->sync(run.frame, 0, run.frame->step);
  do_share(run, 0);
  const bool go_on = run.frame->sync(run.frame, 0, run.frame->step);
  run.is_parallel = false;
  return go_on;
}

inline void help(Frame* frame, uint32_t worker) {
  auto& run = *reinterpret_cast<RunState*>(frame->arena);
  for (frame->sync(frame, worker, 0); !run.is_over; frame->sync(frame, worker, 0)) {
    do_share(run, worker);
    frame->sync(frame, worker, 0);
  }
}

inline int launch(ParallelTask task, void* closure, int tasks) {
  RunState& run = current_run();
  const auto workers = static_cast<int32_t>(run.frame->workers);
  if (run.is_parallel || workers == 1) {
    uint32_t arrivals = 0;
    TaskGroup alone{&arrivals, 1};
    return task(0, &alone, closure);
  }
  run.task_failed = 0;
  share_out(run, task, closure, tasks > 0 && tasks < workers ? tasks : workers);
  return run.task_failed == 0 ? 0 : -1;
}

inline int await_group(int /*task*/, TaskGroup* group) {
  if constexpr (kThreaded) {
    const uint32_t goal = (count_up(*group->arrivals) / group->tasks + 1) * group->tasks;
    while (__atomic_load_n(group->arrivals, __ATOMIC_ACQUIRE) < goal) {
      if (__atomic_load_n(&current_run().task_failed, __ATOMIC_RELAXED) != 0) return -1;
    }
  }
  return 0;
}

inline void* allocate(bool in_vtcm, uint64_t bytes, size_t alignment) {
  void* const data = bytes <= SIZE_MAX / 2 ? take_workspace(in_vtcm, bytes, alignment) : nullptr;
  if (!data) refuse(in_vtcm ? "there is not enough free VTCM" : "there is no room for a workspace");
  return data;
}

inline void* allocate_vtcm(uint32_t bytes, uint32_t alignment) {
  constexpr uint32_t kLeastAlignment = 2048;
  if ((alignment & (alignment - 1)) == 0) {
    return allocate(true, bytes, alignment > kLeastAlignment ? alignment : kLeastAlignment);
  }
  refuse("the alignment of VTCM is not a power of two");
  return nullptr;
}

inline void* allocate_workspace(int /*device_type*/, int /*device_id*/, uint64_t bytes, int type_code, int /*bits*/) {
  constexpr int kVtcmCode = 100;
  if (type_code == kVtcmCode) return allocate_vtcm(bytes < UINT32_MAX ? bytes : UINT32_MAX, 0);
  return allocate(false, bytes, kRegionAlignment);
}

inline int release(void* data) { return return_workspace(data) ? 0 : refuse("what was freed is no workspace"); }

// Kernels for any device but the CPU first select it, and there is only one.
inline int find_outside_function(const char* name, void** handle) {
  *handle = &current_run();
  const char* known = "__tvm_set_device";
  for (const char* letter = name; *letter == *known; ++letter, ++known) {
    if (*known == '\0') return 0;
  }
  return refuse("Ingot does not supply the function ", name);
}

// X(result, name, parameters, body) for all that a library may import from TVM.
#define INGOT_TVM_CALLBACKS(X)                                                                                     \
  X(void, TVMAPISetLastError, (const char* text), refuse(text))                                                    \
  X(void*, TVMBackendAllocWorkspace, (int type, int id, uint64_t bytes, int code, int bits),                       \
    return allocate_workspace(type, id, bytes, code, bits))                                                        \
  X(int, TVMBackendFreeWorkspace, (int, int, void* data), return release(data))                                    \
  X(void*, HexagonBackendAllocateVTCM, (uint32_t bytes, uint32_t align), return allocate_vtcm(bytes, align))       \
  X(int, HexagonBackendFreeVTCM, (void* data), return release(data))                                               \
  X(int, TVMBackendParallelLaunch, (ParallelTask task, void* data, int tasks), return launch(task, data, tasks))   \
  X(int, TVMBackendParallelBarrier, (int task, TaskGroup* group), return await_group(task, group))                 \
  X(int, TVMBackendGetFuncFromEnv, (void*, const char* name, void** out), return find_outside_function(name, out)) \
  X(int, TVMFuncCall, (void*, Word*, TypeCode*, int, Word*, TypeCode* type), *type = TypeCode::Null; return 0)     \
  X(int, TVMBackendRegisterSystemLibSymbol, (const char*, void*), return 0)

inline Ending& ending_of(const Frame* frame, const Plan& plan) {
  return *static_cast<Ending*>(frame->tensors[kPools + plan.tensors]);
}

class PlanRunner {
 public:
  PlanRunner(Frame* frame, const Plan& plan, uint8_t* library)
      : frame_(frame),
        plan_(plan),
        library_(library),
        calls_(reinterpret_cast<const CallRecord*>(&plan + 1)),
        arguments_(reinterpret_cast<const ArgumentRecord*>(calls_ + plan.calls)),
        tensors_(reinterpret_cast<KernelTensor*>(frame->arena + kStateBytes)),
        words_(reinterpret_cast<Word*>(tensors_ + plan.most_arguments)),
        types_(reinterpret_cast<TypeCode*>(words_ + plan.most_arguments)) {}

  // Worker 0's part.
  void lead() const {
    Ending* const ending = &ending_of(frame_, plan_);
    RunState& run = *reinterpret_cast<RunState*>(frame_->arena);
    run = {.frame = frame_, .ending = ending};
    ending->failed_call = kNoFailure;
    for (uint32_t index = 0; index < plan_.calls; ++index) {
      frame_->step = index;
      run.has_message = 0;
      ending->message[0] = '\0';
      ending->status = make(calls_[index], reinterpret_cast<CallResult*>(ending + 1)[index]);
      if (ending->status != 0) {
        ending->failed_call = static_cast<int32_t>(index);
        break;
      }
      if ((frame_->trace || frame_->cancel) && !share_out(run, nullptr, nullptr, 0)) break;
    }
    run.is_over = true;
    if (frame_->workers > 1) frame_->sync(frame_, 0, frame_->step);
  }

 private:
  uint8_t* start_of(int32_t place) const {
    if (place == kInArena) return frame_->arena;
    return place == kInLibrary ? library_ : static_cast<uint8_t*>(frame_->tensors[kPools + place]);
  }

  int make(const CallRecord& call, CallResult& result) const {
    const auto* const sizes = reinterpret_cast<const int64_t*>(arguments_ + plan_.arguments);
    for (uint32_t index = 0; index < call.arguments; ++index) {
      const ArgumentRecord& argument = arguments_[call.first_argument + index];
      types_[index] = argument.type;
      words_[index].bits = argument.value;
      if (argument.type != TypeCode::Tensor) continue;
      tensors_[index] = {.data = start_of(argument.place) + static_cast<ptrdiff_t>(argument.value),
                         .device_type = argument.device_type,
                         .rank = argument.rank,
                         .element = argument.element,
                         .sizes = sizes + argument.first_size};
      words_[index].bits = reinterpret_cast<uintptr_t>(&tensors_[index]);
    }
    result = {.type = TypeCode::Null};
    if (call.function == 0) {
      __builtin_memcpy(tensors_[1].data, tensors_[0].data, call.copied_bytes);
      return 0;
    }
    Word word{};
    const auto kernel = reinterpret_cast<Kernel>(library_ + call.function);
    const int status = kernel(words_, types_, static_cast<int>(call.arguments), &word, &result.type, nullptr);
    result.value = result.type == TypeCode::Handle ? static_cast<uint8_t*>(word.pointer) - library_ : word.bits;
    return status;
  }

  Frame* frame_;
  const Plan& plan_;
  uint8_t* library_;
  const CallRecord* calls_;
  const ArgumentRecord* arguments_;
  KernelTensor* tensors_;
  Word* words_;
  TypeCode* types_;
};

}  // namespace ingot::tvm
