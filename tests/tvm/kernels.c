// Kernels written to TVM's calling convention, with no libc. With -DSLOTS they call back through pointers that the
// loader fills, as code from LLVM does; otherwise they call directly, as code from TVM's `c` target does.
#include <stddef.h>
#include <stdint.h>

typedef struct {
  void* data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} Tensor;

typedef union {
  int64_t integer;
  double real;
  void* pointer;
} Value;

typedef struct {
  void* sync;
  int32_t tasks;
} Group;

#ifdef SLOTS
#define CALLBACK(result, name, ...) result (*__##name)(__VA_ARGS__)
#define CALL(name) __##name
#else
#define CALLBACK(result, name, ...) result name(__VA_ARGS__)
#define CALL(name) name
#endif

CALLBACK(void, TVMAPISetLastError, const char*);
CALLBACK(void*, TVMBackendAllocWorkspace, int, int, uint64_t, int, int);
CALLBACK(int, TVMBackendFreeWorkspace, int, int, void*);
CALLBACK(int, TVMBackendParallelLaunch, int (*)(int, Group*, void*), void*, int);
CALLBACK(int, TVMBackendParallelBarrier, int, Group*);
CALLBACK(int, TVMBackendGetFuncFromEnv, void*, const char*, void**);
void* HexagonBackendAllocateVTCM(uint32_t, uint32_t);
int HexagonBackendFreeVTCM(void*);
float expf(float);

void* __tvm_module_ctx;

enum { kInt = 0, kFloat = 2, kHandle = 3, kNull = 4, kTensor = 7, kVtcm = 100 };

#define KERNEL(name) int name(Value* args, int* types, int count, Value* result, int* result_type, void* resource)
#define TENSOR(index) ((Tensor*)args[index].pointer)
#define DATA(index) ((float*)TENSOR(index)->data)

static int fail(const char* text) {
  CALL(TVMAPISetLastError)(text);
  return -1;
}

static int elements(const Tensor* tensor) {
  int count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= (int)tensor->shape[axis];
  return count;
}

KERNEL(add) {
  if (count != 3) return fail("add takes three tensors");
  for (int index = 0; index < count; ++index) {
    if (types[index] != kTensor || TENSOR(index)->code != kFloat || TENSOR(index)->bits != 32) return fail("no floats");
    if ((uintptr_t)DATA(index) % 64 != 0) return fail("a tensor is not aligned");
  }
  for (int index = 0; index < elements(TENSOR(2)); ++index) DATA(2)[index] = DATA(0)[index] + DATA(1)[index];
  return 0;
}

#ifdef SLOTS
const char __tvm_main__[] = "add";
#else
KERNEL(__tvm_main__) { return add(args, types, count, result, result_type, resource); }
#endif

typedef struct {
  float *from, *between, *to;
  int count;
} Reversal;

// Each task reads, after the barrier, what others wrote before it.
static int reverse_part(int task, Group* group, void* closure) {
  const Reversal* job = closure;
  for (int index = task; index < job->count; index += group->tasks) job->between[index] = job->from[index];
  if (CALL(TVMBackendParallelBarrier)(task, group) != 0) return -1;
  for (int index = task; index < job->count; index += group->tasks)
    job->to[index] = job->between[job->count - 1 - index];
  return 0;
}

static int reverse_through(Value* args, float* between) {
  Reversal job = {DATA(0), between, DATA(1), elements(TENSOR(0))};
  return between ? CALL(TVMBackendParallelLaunch)(reverse_part, &job, 0) : -1;
}

KERNEL(reverse) {
  if (TENSOR(0)->rank != 1) return fail("reverse takes flat tensors");
  float* between = CALL(TVMBackendAllocWorkspace)(1, 0, elements(TENSOR(0)) * 4, kFloat, 32);
  return reverse_through(args, between) || CALL(TVMBackendFreeWorkspace)(1, 0, between);
}

KERNEL(reverse_in_vtcm) {
  float* first = HexagonBackendAllocateVTCM(elements(TENSOR(0)) * 4, 128);
  float* second = CALL(TVMBackendAllocWorkspace)(1, 0, elements(TENSOR(0)) * 4, kVtcm, 8);
  if (!first || !second) return -1;
  if (first == second || ((uintptr_t)first | (uintptr_t)second) % 2048 != 0) return fail("VTCM is not aligned");
  return reverse_through(args, first) || reverse_through(args, second) || HexagonBackendFreeVTCM(first) ||
         CALL(TVMBackendFreeWorkspace)(1, 0, second);
}

KERNEL(exponential) {
  for (int index = 0; index < elements(TENSOR(1)); ++index) DATA(1)[index] = expf(DATA(0)[index]);
  return 0;
}

static int fail_in_last(int task, Group* group, void* closure) {
  return task == group->tasks - 1 ? fail("no luck") : 0;
}

KERNEL(fails) { return CALL(TVMBackendParallelLaunch)(fail_in_last, NULL, 0); }
KERNEL(crashes) { __builtin_trap(); }
KERNEL(calls_outside) {
  return CALL(TVMBackendGetFuncFromEnv)(__tvm_module_ctx, "tvm.contrib.cblas.matmul", &resource);
}

KERNEL(never_ends) {
  for (volatile int forever = 1; forever;) {
  }
  return 0;
}

static int count_tasks(int task, Group* group, void* closure) {
  ((int*)closure)[task] = 1;
  return 0;
}

KERNEL(tasks) {
  int ran[8] = {0};
  const int status = CALL(TVMBackendParallelLaunch)(count_tasks, ran, (int)args[0].integer);
  result->integer = 0;
  for (int task = 0; task < 8; ++task) result->integer += ran[task];
  *result_type = kInt;
  return status;
}

static volatile int offset;
__attribute__((constructor)) static void initialize(void) { offset = 1000; }

KERNEL(plus_offset) {
  result->integer = args[0].integer + offset;
  *result_type = kInt;
  return 0;
}

#ifdef LINKED
static const float kBias[] __attribute__((aligned(128))) = {10, 20, 30, 40, 50, 60};
const float* linked[] = {NULL, kBias};

KERNEL(_lookup_linked_param) {
  result->pointer = args[0].integer < 2 ? (void*)linked[args[0].integer] : NULL;
  *result_type = result->pointer ? kHandle : kNull;
  return 0;
}
#endif

#ifdef STRANGE_IMPORT
int frobnicate(void);
KERNEL(strange) { return frobnicate(); }
#endif

#ifdef BLOB
const unsigned char __tvm_dev_mblob[] = {BLOB};
#endif
