/* libingot-runtime: runs network binaries in this process, and needs nothing but libc.
 *
 * A function that fails returns NULL or -1, and ingot_network_error() then says why.
 * One thread uses a network at a time. A forked child may go on using it: its first run starts new threads. */
#ifndef INGOT_RUNTIME_H
#define INGOT_RUNTIME_H

#include "ingot/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ingot_network ingot_network;

/* Of the calling thread's last failure. */
INGOT_API const char* ingot_network_error(void);

/* Reads the file into memory, so it may be modified afterwards. 0 threads means one for each core. */
INGOT_API ingot_network* ingot_network_open(const char* path, int threads);
/* Copies the bytes. */
INGOT_API ingot_network* ingot_network_from_bytes(const void* data, size_t bytes, int threads);
/* Takes NULL too. */
INGOT_API void ingot_network_release(ingot_network* network);

INGOT_API int ingot_network_input_count(const ingot_network* network);
INGOT_API int ingot_network_output_count(const ingot_network* network);
INGOT_API const ingot_tensor_info* ingot_network_input(const ingot_network* network, int index);
INGOT_API const ingot_tensor_info* ingot_network_output(const ingot_network* network, int index);

/* Runs once, in place on dense row-major tensors that do not overlap, and allocates nothing.
 * Each output needs room for its bounds. `input_shapes` has a shape for each input; NULL, for one or for all, stands
 * for the bounds. */
INGOT_API int ingot_network_run(ingot_network* network, const void* const* inputs, const int64_t* const* input_shapes,
                                void* const* outputs);
/* The true shape of an output of the last run. */
INGOT_API const int64_t* ingot_network_output_shape(const ingot_network* network, int index);
/* Returns a recurrent network to its initial state. */
INGOT_API void ingot_network_reset_state(ingot_network* network);

#ifdef __cplusplus
}
#endif

#endif
