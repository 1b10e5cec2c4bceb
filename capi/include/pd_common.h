/* The scalar types of Paddle's C inference API. */
#ifndef PD_COMMON_H
#define PD_COMMON_H

#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define PADDLE_CAPI_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define PADDLE_CAPI_EXPORT __attribute__((visibility("default")))
#endif

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif

typedef int8_t PD_Bool;

typedef int32_t PD_PrecisionType;
enum { PD_PRECISION_FLOAT32, PD_PRECISION_INT8, PD_PRECISION_HALF };

typedef int32_t PD_PlaceType;
enum { PD_PLACE_UNK = -1, PD_PLACE_CPU, PD_PLACE_GPU, PD_PLACE_XPU, PD_PLACE_CUSTOM };

typedef int32_t PD_DataType;
enum {
  PD_DATA_UNK = -1,
  PD_DATA_FLOAT32,
  PD_DATA_INT32,
  PD_DATA_INT64,
  PD_DATA_UINT8,
  PD_DATA_INT8,
};

#endif
