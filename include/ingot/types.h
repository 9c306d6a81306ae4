/* What ingot.h and runtime.h share. */
#ifndef INGOT_TYPES_H
#define INGOT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define INGOT_API __attribute__((visibility("default")))

/* Types narrower than a byte take one byte an element, in its low bits. */
typedef enum ingot_dtype {
  INGOT_BOOL,
  INGOT_INT8,
  INGOT_UINT8,
  INGOT_INT16,
  INGOT_UINT16,
  INGOT_INT32,
  INGOT_UINT32,
  INGOT_INT64,
  INGOT_UINT64,
  INGOT_FLOAT32,
  INGOT_FLOAT64,
  INGOT_FLOAT16,
  INGOT_BFLOAT16,
  INGOT_FLOAT8_E4M3FN,
  INGOT_FLOAT8_E4M3FNUZ,
  INGOT_FLOAT8_E5M2,
  INGOT_FLOAT8_E5M2FNUZ,
  INGOT_FLOAT8_E8M0,
  INGOT_FLOAT4_E2M1,
  INGOT_INT4,
  INGOT_UINT4,
  INGOT_INT2,
  INGOT_UINT2
} ingot_dtype;

/* An input or output. Its pointers last as long as the object that it came from. */
typedef struct ingot_tensor_info {
  const char* name;
  ingot_dtype dtype;
  int rank;
  const int64_t* lows;   /* The least size of each axis, */
  const int64_t* bounds; /* and the greatest. They differ where the size is chosen at run time. */
  size_t bytes;          /* At the bounds. */
  float scale;           /* 0 unless quantised: real = scale * (stored - zero_point). */
  int32_t zero_point;
} ingot_tensor_info;

#endif
