/* libingot: compiles models, and runs them on any device. docs/c-api.md has examples.
 *
 * A function that fails returns NULL or -1, and ingot_last_error() then says why. Each handle that a function returns
 * is released once, in any order: objects keep alive what they need. Releasing NULL does nothing.
 * Handles may be used from several threads. */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <dlpack/dlpack.h>

#include "ingot/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ingot_binary ingot_binary;
typedef struct ingot_buffer ingot_buffer;
typedef struct ingot_device ingot_device;
typedef struct ingot_executable ingot_executable;
typedef struct ingot_executor ingot_executor;
typedef struct ingot_future ingot_future;
typedef struct ingot_tensor ingot_tensor;

/* Of the calling thread's last failure. */
INGOT_API const char* ingot_last_error(void);

/* Network binaries */

typedef struct ingot_input_shape {
  const char* name;
  const char* shape; /* "1x3x224x224", or "1x1..512" for a size that is chosen at run time. */
} ingot_input_shape;

/* Compiles an ONNX or TFLite file, or finds it in the cache. A NULL target is "native". */
INGOT_API ingot_binary* ingot_compile(const char* model_path, const char* target, const ingot_input_shape* shapes,
                                      int shape_count);
/* The same for one signature of a TFLite file, whose names the inputs and outputs then have. A NULL signature selects
 * the first subgraph, and prints a note on stderr if the file has several signatures. */
INGOT_API ingot_binary* ingot_compile_signature(const char* model_path, const char* signature, const char* target,
                                                const ingot_input_shape* shapes, int shape_count);
/* Reads the file into memory, so it may be modified or deleted afterwards. */
INGOT_API ingot_binary* ingot_binary_open(const char* path);
/* Copies the bytes. */
INGOT_API ingot_binary* ingot_binary_from_bytes(const void* data, size_t bytes);
INGOT_API int ingot_binary_save(const ingot_binary* binary, const char* path);
INGOT_API void ingot_binary_release(ingot_binary* binary);

/* Devices */

/* Its texts last as long as the handle. */
typedef struct ingot_device_attributes {
  const char* name;
  const char* target; /* The best one to compile for. */
  int threads;
  int pointer_bits;
  int64_t memory_bytes; /* 0 if unknown. */
  int64_t fast_bytes;   /* Of the scope "global.vtcm". */
  const char* counter;  /* What ingot_sample's `count` counts; "" for nothing. */
  int emulated;
} ingot_device_attributes;

typedef void (*ingot_device_visitor)(void* context, const char* name, int available, const char* detail);

INGOT_API int ingot_list_devices(ingot_device_visitor visit, void* context);
/* 0 threads leaves the choice to the device. */
INGOT_API ingot_device* ingot_device_open(const char* name, int threads);
INGOT_API int ingot_device_get_attributes(const ingot_device* device, ingot_device_attributes* attributes);
/* Waits for all tasks triggered so far. */
INGOT_API int ingot_device_synchronize(const ingot_device* device);
/* Starts afresh, after a crash too. Using a buffer or an executable from before is then an error. */
INGOT_API int ingot_device_reset(const ingot_device* device);
INGOT_API void ingot_device_release(ingot_device* device);

/* Buffers. A NULL scope is "global". */

/* Zeros. An alignment of 0 is one that suits any use. */
INGOT_API ingot_buffer* ingot_buffer_allocate(const ingot_device* device, size_t bytes, const char* scope,
                                              size_t alignment);
/* Of unspecified content, from a pool. */
INGOT_API ingot_buffer* ingot_buffer_workspace(const ingot_device* device, size_t bytes, const char* scope);
/* The caller's memory, which must outlive all that uses it. Only for "cpu". */
INGOT_API ingot_buffer* ingot_buffer_wrap(const ingot_device* device, void* data, size_t bytes);
INGOT_API int64_t ingot_buffer_size(const ingot_buffer* buffer);
/* Fails if the host cannot reach the bytes. Flush after writing there, and invalidate before reading. */
INGOT_API void* ingot_buffer_host_address(const ingot_buffer* buffer);
INGOT_API int ingot_buffer_flush(const ingot_buffer* buffer);
INGOT_API int ingot_buffer_invalidate(const ingot_buffer* buffer);
INGOT_API int ingot_buffer_write(const ingot_buffer* buffer, size_t offset, const void* from, size_t bytes);
INGOT_API int ingot_buffer_read(const ingot_buffer* buffer, size_t offset, void* to, size_t bytes);
INGOT_API int ingot_buffer_copy(const ingot_buffer* to, size_t offset, const ingot_buffer* from, size_t from_offset,
                                size_t bytes);
INGOT_API void ingot_buffer_release(ingot_buffer* buffer);

/* Tensors. Those of DLPack lie on the CPU, and are dense and row-major. */

/* The caller's memory, without a copy. It must outlive all that uses it. */
INGOT_API ingot_tensor* ingot_tensor_borrow(const DLTensor* tensor);
/* The same, but calls the deleter when it is no longer used; at once, on failure. */
INGOT_API ingot_tensor* ingot_tensor_adopt(DLManagedTensor* tensor);
/* A tensor that stays on the buffer's device. A run that writes it sets its shape. */
INGOT_API ingot_tensor* ingot_tensor_in_buffer(const ingot_buffer* buffer, size_t offset, ingot_dtype dtype,
                                               const int64_t* shape, int rank);
/* Copies data and shape into a tensor on a device. */
INGOT_API int ingot_tensor_write(const ingot_tensor* tensor, const DLTensor* from);
/* Copies only a tensor that lies on a device. Call the result's deleter. */
INGOT_API DLManagedTensor* ingot_tensor_read(const ingot_tensor* tensor);
INGOT_API void ingot_tensor_release(ingot_tensor* tensor);

/* Executables. Options and regions may be NULL, as may each of their pointers. */

typedef struct ingot_regions {
  const ingot_buffer* activations;
  const ingot_buffer* scratch;
  const ingot_buffer* fast;
} ingot_regions;

typedef struct ingot_memory_use {
  int64_t code;
  int64_t weights;
  int64_t activations;
  int64_t scratch;
  int64_t fast;
  int64_t state;
} ingot_memory_use;

typedef struct ingot_run_options {
  int64_t deadline_ms;     /* 0 for none. */
  const char* capture_dir; /* Where a failed task leaves its binary and inputs. */
} ingot_run_options;

typedef struct ingot_sample {
  int64_t nanoseconds;
  int64_t count;
} ingot_sample;

/* Executables of one binary on one device share its code and weights. */
INGOT_API ingot_executable* ingot_executable_load(const ingot_device* device, const ingot_binary* binary,
                                                  const ingot_regions* regions);
INGOT_API int ingot_executable_get_memory(const ingot_executable* executable, ingot_memory_use* use);
INGOT_API int ingot_executable_input_count(const ingot_executable* executable);
INGOT_API int ingot_executable_output_count(const ingot_executable* executable);
INGOT_API const ingot_tensor_info* ingot_executable_input(const ingot_executable* executable, int index);
INGOT_API const ingot_tensor_info* ingot_executable_output(const ingot_executable* executable, int index);
INGOT_API int ingot_executable_input_index(const ingot_executable* executable, const char* name);
INGOT_API int ingot_executable_output_index(const ingot_executable* executable, const char* name);

/* Runs once on all inputs, in order, without touching the bindings. Call the deleter of each new output. */
INGOT_API int ingot_executable_run(const ingot_executable* executable, const DLTensor* inputs, int input_count,
                                   DLManagedTensor** outputs, int output_count, const ingot_run_options* options);
/* Fills one sample a run, taken on the device. */
INGOT_API int ingot_executable_measure(const ingot_executable* executable, const DLTensor* inputs, int input_count,
                                       ingot_sample* samples, int sample_count);

/* A binding lasts until the next; NULL removes it. An output needs room for its bounds. */
INGOT_API int ingot_executable_bind_input(const ingot_executable* executable, int index, const ingot_tensor* tensor);
INGOT_API int ingot_executable_bind_output(const ingot_executable* executable, int index, const ingot_tensor* tensor);
/* Tensors on the device, which they also bind. */
INGOT_API ingot_tensor* ingot_executable_allocate_input(const ingot_executable* executable, int index);
INGOT_API ingot_tensor* ingot_executable_allocate_output(const ingot_executable* executable, int index);
/* Fails on bindings that are incomplete, do not fit each other or overlap. */
INGOT_API int ingot_executable_verify(const ingot_executable* executable);
/* Runs once on the bindings. Allocates nothing on "cpu". */
INGOT_API int ingot_executable_trigger(const ingot_executable* executable, const ingot_run_options* options);
/* A bound output at the shape that the last trigger gave it. Call the result's deleter. */
INGOT_API DLManagedTensor* ingot_executable_read_output(const ingot_executable* executable, int index);
INGOT_API int ingot_executable_reset_state(const ingot_executable* executable);
INGOT_API void ingot_executable_release(ingot_executable* executable);

/* Executors: queues of executables that run as one task */

typedef enum ingot_placement { INGOT_AT_END, INGOT_BEFORE, INGOT_AFTER } ingot_placement;

/* `error` is NULL after a success. It runs on the executor's thread, and must not wait for that executor. */
typedef void (*ingot_callback)(void* context, const char* error);

INGOT_API ingot_executor* ingot_executor_create(const ingot_device* device);
/* Verifies and queues a group, in order. `reference` is a queued executable, or NULL with INGOT_AT_END. */
INGOT_API int ingot_executor_submit(const ingot_executor* executor, ingot_executable* const* group, int count,
                                    ingot_placement placement, const ingot_executable* reference);
/* Empties the queue and runs it, up to the first failure. */
INGOT_API int ingot_executor_trigger(const ingot_executor* executor, const ingot_run_options* options);
/* The same without waiting. The callback may be NULL. */
INGOT_API ingot_future* ingot_executor_trigger_async(const ingot_executor* executor, const ingot_run_options* options,
                                                     ingot_callback callback, void* context);
/* Waits for its tasks. */
INGOT_API void ingot_executor_release(ingot_executor* executor);

/* 0 if the task succeeded, -1 if it failed, 1 if it has not ended in time. A negative timeout waits for ever. */
INGOT_API int ingot_future_wait(const ingot_future* future, int64_t timeout_ms);
/* The task goes on. */
INGOT_API void ingot_future_release(ingot_future* future);

#ifdef __cplusplus
}
#endif

#endif
