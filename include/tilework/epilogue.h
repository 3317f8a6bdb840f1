/* The activations that Conv2D and MatMul can apply to their sums, in f32, before they round them.
 */
#ifndef TILEWORK_EPILOGUE_H
#define TILEWORK_EPILOGUE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  INFINIOP_ACTIVATION_NONE = 0,
  INFINIOP_ACTIVATION_RELU = 1,
  INFINIOP_ACTIVATION_CLIP = 2,       /* to [clip_min, clip_max] */
  INFINIOP_ACTIVATION_LEAKY_RELU = 3, /* slope * x below zero */
  INFINIOP_ACTIVATION_SILU = 4,
  INFINIOP_ACTIVATION_GELU = 5,
  INFINIOP_ACTIVATION_GELU_TANH = 6,
  INFINIOP_ACTIVATION_HARDSWISH = 7,
  INFINIOP_ACTIVATION_SIGMOID = 8,
  INFINIOP_ACTIVATION_TANH = 9
};

/* Such as "gelu_tanh"; null for a number that is none of the constants. */
INFINIOP_API const char* infiniopGetActivationName(int32_t activation);

#ifdef __cplusplus
}
#endif

#endif
