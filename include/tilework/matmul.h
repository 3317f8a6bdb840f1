/* MatMul: y = activation(scale * a b + bias + residual), in f32, f16 or bf16.
 *
 * a is [..., M, K] and b [..., K, N], with any strides; the axes before those broadcast. As in
 * NumPy, a vector stands for one row of a or one column of b, and y lacks that axis. bias is [N],
 * and residual has y's shape. */
#ifndef TILEWORK_MATMUL_H
#define TILEWORK_MATMUL_H

#include "core.h"
#include "epilogue.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Start from INFINIOP_MATMUL_OPTIONS_INIT. Later versions only append fields. */
typedef struct infiniopMatMulOptions {
  uint64_t struct_size;
  float scale;
  int32_t activation; /* INFINIOP_ACTIVATION_* */
  float clip_min;
  float clip_max;
  double slope;
  int64_t packed_b; /* 1: run with infiniopMatMulPacked; 0: with infiniopMatMul */
} infiniopMatMulOptions_t;

#define INFINIOP_MATMUL_OPTIONS_INIT {sizeof(infiniopMatMulOptions_t), 1.0f, 0, 0.0f, 0.0f, 0.01, 0}

typedef struct infiniopMatMulDescriptor* infiniopMatMulDescriptor_t;
typedef struct infiniopMatMulPackedB* infiniopMatMulPackedB_t;

/* `shape` has room for INFINIOP_MAX_RANK sizes. */
INFINIOP_API infiniopStatus_t infiniopInferMatMulShape(uint64_t* ndim, uint64_t* shape,
                                                       infiniopTensorDescriptor_t a,
                                                       infiniopTensorDescriptor_t b);

/* `bias` and `residual` may be null; their data must then be null too. Null options mean the
 * defaults. */
INFINIOP_API infiniopStatus_t infiniopCreateMatMulDescriptor(
    infiniopHandle_t handle, infiniopMatMulDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopTensorDescriptor_t b, infiniopTensorDescriptor_t bias,
    infiniopTensorDescriptor_t residual, const infiniopMatMulOptions_t* options);
INFINIOP_API infiniopStatus_t infiniopGetMatMulWorkspaceSize(infiniopMatMulDescriptor_t desc,
                                                             uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopDestroyMatMulDescriptor(infiniopMatMulDescriptor_t desc);

/* y may lie exactly over residual, and must not otherwise overlap an input or the workspace. */
INFINIOP_API infiniopStatus_t infiniopMatMul(infiniopMatMulDescriptor_t desc, void* workspace,
                                             uint64_t workspace_size, void* y, const void* a,
                                             const void* b, const void* bias, const void* residual,
                                             void* stream);

/* Copies `b` into the form that the kernels read. The result is immutable and independent of the
 * descriptor and of `b`. Every descriptor on the same device can use it, if its b has the same type
 * and shape and repeats the same matrices. On a GPU this waits for `stream`. */
INFINIOP_API infiniopStatus_t infiniopCreateMatMulPackedB(infiniopMatMulDescriptor_t desc,
                                                          infiniopMatMulPackedB_t* packed,
                                                          const void* b, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyMatMulPackedB(infiniopMatMulPackedB_t packed);

INFINIOP_API infiniopStatus_t infiniopMatMulPacked(infiniopMatMulDescriptor_t desc, void* workspace,
                                                   uint64_t workspace_size, void* y, const void* a,
                                                   infiniopMatMulPackedB_t b, const void* bias,
                                                   const void* residual, void* stream);

#ifdef __cplusplus
}
#endif

#endif
