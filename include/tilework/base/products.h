/* The matrix products among infiniop's base operators. A matrix may have one batch axis before
 * it; an a or b without one, or with a batch of 1, is shared. */
#ifndef TILEWORK_BASE_PRODUCTS_H
#define TILEWORK_BASE_PRODUCTS_H

#include "../core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* c = alpha * a b + beta * c. With beta 0, c is not read. */
INFINIOP_DECLARE_DESCRIPTOR(Matmul);
INFINIOP_API infiniopStatus_t infiniopCreateMatmulDescriptor(
    infiniopHandle_t handle, infiniopMatmulDescriptor_t* desc, infiniopTensorDescriptor_t c,
    float alpha, infiniopTensorDescriptor_t a, infiniopTensorDescriptor_t b, float beta);
INFINIOP_API infiniopStatus_t infiniopGetMatmulWorkspaceSize(infiniopMatmulDescriptor_t desc,
                                                             uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopMatmul(infiniopMatmulDescriptor_t desc, void* workspace,
                                             uint64_t workspace_size, void* c, const void* a,
                                             const void* b, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyMatmulDescriptor(infiniopMatmulDescriptor_t desc);

/* y = alpha * a b + beta * c, where a flag that is not 0 transposes a or b. c is broadcast. It
 * is absent if its descriptor is null, has rank 0 or has a first size of 0. */
INFINIOP_DECLARE_DESCRIPTOR(GEMM);
INFINIOP_API infiniopStatus_t infiniopCreateGEMMDescriptor(
    infiniopHandle_t handle, infiniopGEMMDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopTensorDescriptor_t b, infiniopTensorDescriptor_t c,
    float alpha, float beta, char transA, char transB);
INFINIOP_API infiniopStatus_t infiniopGetGEMMWorkspaceSize(infiniopGEMMDescriptor_t desc,
                                                           uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopGEMM(infiniopGEMMDescriptor_t desc, void* workspace,
                                           uint64_t workspace_size, void* y, const void* a,
                                           const void* b, const void* c, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyGEMMDescriptor(infiniopGEMMDescriptor_t desc);

/* With [g, u] = x w12: y = alpha * (u * g * sigmoid(g)) w3, plus the old y if `residual`. x and
 * y are [T, H], w12 is [H, 2 I] and w3 [I, H]. */
INFINIOP_DECLARE_DESCRIPTOR(MLP);
INFINIOP_API infiniopStatus_t infiniopCreateMLPDescriptor(
    infiniopHandle_t handle, infiniopMLPDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t w12, infiniopTensorDescriptor_t w3,
    float alpha, char residual);
INFINIOP_API infiniopStatus_t infiniopGetMLPWorkspaceSize(infiniopMLPDescriptor_t desc,
                                                          uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopMLP(infiniopMLPDescriptor_t desc, void* workspace,
                                          uint64_t workspace_size, void* y, const void* x,
                                          const void* w12, const void* w3, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyMLPDescriptor(infiniopMLPDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
