/* BlockMatMul: y = activation(a w + bias + residual), on the CPU, for a weight of 4 or 8 bits:
 *
 *   w[k][n] = (code[n][k] - zero_point[n][k / block_size]) * scale[n][k / block_size]
 *
 * a is [..., depth] and y [..., columns], in f32, f16 or bf16, with any strides. bias is [columns],
 * and residual has y's shape. A row of y has the same bits whichever other rows come with it. */
#ifndef TILEWORK_BLOCK_MATMUL_H
#define TILEWORK_BLOCK_MATMUL_H

#include "core.h"
#include "epilogue.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Immutable, in the form that the kernels read, and independent of the memory that it was made
 * from. Scales that are not finite are refused. */
typedef struct infiniopBlockWeight* infiniopBlockWeight_t;

/* As ONNX Runtime's MatMulNBits has it. `codes` is u8 [columns, blocks * block_size * bits / 8],
 * with the earlier of two codes in a byte's low bits. `block_size` is a multiple of 16. `scales`
 * are floats, and `zero_points` u8 or f32, of [columns, blocks]; without them, it is 2^(bits - 1).
 */
INFINIOP_API infiniopStatus_t infiniopCreateBlockWeight(
    infiniopHandle_t handle, infiniopBlockWeight_t* weight, uint64_t depth, uint64_t bits,
    uint64_t block_size, const void* codes, infiniopTensorDescriptor_t scales,
    const void* scale_data, infiniopTensorDescriptor_t zero_points, const void* zero_point_data);

/* By GGUF's numbers for its types. */
enum { INFINIOP_GGUF_Q4_0 = 2, INFINIOP_GGUF_Q8_0 = 8 };

/* From a GGUF tensor's data: depth / 32 blocks for each column in turn. */
INFINIOP_API infiniopStatus_t infiniopCreateBlockWeightFromGguf(infiniopHandle_t handle,
                                                                infiniopBlockWeight_t* weight,
                                                                int32_t type, uint64_t columns,
                                                                uint64_t depth, const void* blocks);
INFINIOP_API infiniopStatus_t infiniopDestroyBlockWeight(infiniopBlockWeight_t weight);

/* Start from INFINIOP_BLOCK_MATMUL_OPTIONS_INIT. Later versions only append fields. */
typedef struct infiniopBlockMatMulOptions {
  uint64_t struct_size;
  int32_t int8_activations; /* 1 rounds a to 8 bits, with a scale for every 32 values of a row */
  int32_t activation;       /* INFINIOP_ACTIVATION_* */
  float clip_min;
  float clip_max;
  double slope;
} infiniopBlockMatMulOptions_t;

#define INFINIOP_BLOCK_MATMUL_OPTIONS_INIT \
  {sizeof(infiniopBlockMatMulOptions_t), 0, 0, 0.0f, 0.0f, 0.01}

typedef struct infiniopBlockMatMulDescriptor* infiniopBlockMatMulDescriptor_t;

/* The descriptor shares the weight's memory, and keeps it alive. `bias` and `residual` may be null;
 * their data must then be null too. Null options mean the defaults. */
INFINIOP_API infiniopStatus_t infiniopCreateBlockMatMulDescriptor(
    infiniopHandle_t handle, infiniopBlockMatMulDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopBlockWeight_t weight, infiniopTensorDescriptor_t bias,
    infiniopTensorDescriptor_t residual, const infiniopBlockMatMulOptions_t* options);
INFINIOP_API infiniopStatus_t
infiniopGetBlockMatMulWorkspaceSize(infiniopBlockMatMulDescriptor_t desc, uint64_t* size);
INFINIOP_API infiniopStatus_t
infiniopDestroyBlockMatMulDescriptor(infiniopBlockMatMulDescriptor_t desc);

/* y may lie exactly over residual, and must not otherwise overlap an input or the workspace. */
INFINIOP_API infiniopStatus_t infiniopBlockMatMul(infiniopBlockMatMulDescriptor_t desc,
                                                  void* workspace, uint64_t workspace_size, void* y,
                                                  const void* a, const void* bias,
                                                  const void* residual, void* stream);

#ifdef __cplusplus
}
#endif

#endif
