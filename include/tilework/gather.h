/* Gather: dst = data[..., indices, ...] along an axis, for data of every type and i32 or i64
 * indices. Negative indices and axes count from the end. */
#ifndef TILEWORK_GATHER_H
#define TILEWORK_GATHER_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopGatherDescriptor* infiniopGatherDescriptor_t;

/* Writes dst's rank, and its sizes to an array of INFINIOP_MAX_RANK. */
INFINIOP_API infiniopStatus_t infiniopInferGatherShape(uint64_t* ndim, uint64_t* shape,
                                                       infiniopTensorDescriptor_t data,
                                                       infiniopTensorDescriptor_t indices,
                                                       int axis);

INFINIOP_API infiniopStatus_t infiniopCreateGatherDescriptor(
    infiniopHandle_t handle, infiniopGatherDescriptor_t* desc, infiniopTensorDescriptor_t dst,
    infiniopTensorDescriptor_t data, infiniopTensorDescriptor_t indices, int axis);
INFINIOP_API infiniopStatus_t infiniopGather(infiniopGatherDescriptor_t desc, void* dst,
                                             const void* data, const void* indices, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyGatherDescriptor(infiniopGatherDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
