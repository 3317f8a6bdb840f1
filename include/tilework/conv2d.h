/* Conv2D: y = activation(conv(x, filter) + bias + residual), in f32, f16 or bf16.
 *
 * x is [N, C_in, H, W], filter [C_out, C_in / groups, K_h, K_w] and bias [C_out]; y and residual
 * are [N, C_out, H_out, W_out]. Strides set each tensor's layout. */
#ifndef TILEWORK_CONV2D_H
#define TILEWORK_CONV2D_H

#include "core.h"
#include "epilogue.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  INFINIOP_CONV2D_AUTO = 0,
  INFINIOP_CONV2D_DIRECT = 1 /* never a transform such as Winograd */
};

/* Start from INFINIOP_CONV2D_OPTIONS_INIT. Later versions only append fields. */
typedef struct infiniopConv2DOptions {
  uint64_t struct_size;
  int64_t strides[2];   /* h, w */
  int64_t pads[4];      /* top, bottom, left, right */
  int64_t dilations[2]; /* h, w */
  int64_t groups;
  int32_t activation; /* INFINIOP_ACTIVATION_* */
  float clip_min;
  float clip_max;
  int32_t algorithm;     /* INFINIOP_CONV2D_* */
  int64_t packed_filter; /* 1: run with infiniopConv2DPacked; 0: with infiniopConv2D */
  double slope;          /* of INFINIOP_ACTIVATION_LEAKY_RELU */
} infiniopConv2DOptions_t;

#define INFINIOP_CONV2D_OPTIONS_INIT \
  {sizeof(infiniopConv2DOptions_t), {1, 1}, {0, 0, 0, 0}, {1, 1}, 1, 0, 0.0f, 0.0f, 0, 0, 0.01}

typedef struct infiniopConv2DDescriptor* infiniopConv2DDescriptor_t;
typedef struct infiniopConv2DPackedFilter* infiniopConv2DPackedFilter_t;

/* Writes y's four sizes to `shape`. Null options mean the defaults, here and below. */
INFINIOP_API infiniopStatus_t infiniopInferConv2DShape(uint64_t* shape,
                                                       infiniopTensorDescriptor_t x,
                                                       infiniopTensorDescriptor_t filter,
                                                       const infiniopConv2DOptions_t* options);

/* `bias` and `residual` may be null; their data must then be null too. */
INFINIOP_API infiniopStatus_t infiniopCreateConv2DDescriptor(
    infiniopHandle_t handle, infiniopConv2DDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t filter,
    infiniopTensorDescriptor_t bias, infiniopTensorDescriptor_t residual,
    const infiniopConv2DOptions_t* options);
INFINIOP_API infiniopStatus_t infiniopGetConv2DWorkspaceSize(infiniopConv2DDescriptor_t desc,
                                                             uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopDestroyConv2DDescriptor(infiniopConv2DDescriptor_t desc);

/* y may lie exactly over residual, and must not otherwise overlap an input or the workspace. */
INFINIOP_API infiniopStatus_t infiniopConv2D(infiniopConv2DDescriptor_t desc, void* workspace,
                                             uint64_t workspace_size, void* y, const void* x,
                                             const void* filter, const void* bias,
                                             const void* residual, void* stream);

/* Copies `filter` into the form that the descriptor's algorithm reads. The result is immutable
 * and independent of the descriptor and of `filter`. On a GPU this waits for `stream`. */
INFINIOP_API infiniopStatus_t infiniopCreateConv2DPackedFilter(infiniopConv2DDescriptor_t desc,
                                                               infiniopConv2DPackedFilter_t* packed,
                                                               const void* filter, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyConv2DPackedFilter(infiniopConv2DPackedFilter_t packed);

/* Sets `accepts` to 1 if `desc` can run with a filter packed by another descriptor, else to 0.
 * Descriptors that differ only in batch size or thread count always can. */
INFINIOP_API infiniopStatus_t infiniopConv2DAcceptsPackedFilter(infiniopConv2DDescriptor_t desc,
                                                                infiniopConv2DPackedFilter_t packed,
                                                                int* accepts);

INFINIOP_API infiniopStatus_t infiniopConv2DPacked(infiniopConv2DDescriptor_t desc, void* workspace,
                                                   uint64_t workspace_size, void* y, const void* x,
                                                   infiniopConv2DPackedFilter_t filter,
                                                   const void* bias, const void* residual,
                                                   void* stream);

#ifdef __cplusplus
}
#endif

#endif
