/* ReduceMax, ReduceMin, ReduceMean and ReduceSum over any set of axes.
 *
 * Negative axes count from the end, and num_axis 0 means every axis. keepdims > 0 keeps the reduced
 * axes with size 1. A result of rank 0 may also be described as [1]. */
#ifndef TILEWORK_REDUCE_H
#define TILEWORK_REDUCE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes dst's rank, and its sizes to an array of INFINIOP_MAX_RANK. */
INFINIOP_API infiniopStatus_t infiniopInferReduceShape(uint64_t* ndim, uint64_t* shape,
                                                       infiniopTensorDescriptor_t src,
                                                       const int* axis, int num_axis, int keepdims);

typedef struct infiniopReduceMaxDescriptor* infiniopReduceMaxDescriptor_t;
INFINIOP_API infiniopStatus_t infiniopCreateReduceMaxDescriptor(
    infiniopHandle_t handle, infiniopReduceMaxDescriptor_t* desc, infiniopTensorDescriptor_t dst,
    infiniopTensorDescriptor_t src, const int* axis, int num_axis, int keepdims);
INFINIOP_API infiniopStatus_t infiniopGetReduceMaxWorkspaceSize(infiniopReduceMaxDescriptor_t desc,
                                                                uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopReduceMax(infiniopReduceMaxDescriptor_t desc, void* workspace,
                                                uint64_t workspace_size, void* dst, const void* src,
                                                void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyReduceMaxDescriptor(infiniopReduceMaxDescriptor_t desc);

typedef struct infiniopReduceMinDescriptor* infiniopReduceMinDescriptor_t;
INFINIOP_API infiniopStatus_t infiniopCreateReduceMinDescriptor(
    infiniopHandle_t handle, infiniopReduceMinDescriptor_t* desc, infiniopTensorDescriptor_t dst,
    infiniopTensorDescriptor_t src, const int* axis, int num_axis, int keepdims);
INFINIOP_API infiniopStatus_t infiniopGetReduceMinWorkspaceSize(infiniopReduceMinDescriptor_t desc,
                                                                uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopReduceMin(infiniopReduceMinDescriptor_t desc, void* workspace,
                                                uint64_t workspace_size, void* dst, const void* src,
                                                void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyReduceMinDescriptor(infiniopReduceMinDescriptor_t desc);

typedef struct infiniopReduceMeanDescriptor* infiniopReduceMeanDescriptor_t;
INFINIOP_API infiniopStatus_t infiniopCreateReduceMeanDescriptor(
    infiniopHandle_t handle, infiniopReduceMeanDescriptor_t* desc, infiniopTensorDescriptor_t dst,
    infiniopTensorDescriptor_t src, const int* axis, int num_axis, int keepdims);
INFINIOP_API infiniopStatus_t
infiniopGetReduceMeanWorkspaceSize(infiniopReduceMeanDescriptor_t desc, uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopReduceMean(infiniopReduceMeanDescriptor_t desc,
                                                 void* workspace, uint64_t workspace_size,
                                                 void* dst, const void* src, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyReduceMeanDescriptor(infiniopReduceMeanDescriptor_t desc);

typedef struct infiniopReduceSumDescriptor* infiniopReduceSumDescriptor_t;
INFINIOP_API infiniopStatus_t infiniopCreateReduceSumDescriptor(
    infiniopHandle_t handle, infiniopReduceSumDescriptor_t* desc, infiniopTensorDescriptor_t dst,
    infiniopTensorDescriptor_t src, const int* axis, int num_axis, int keepdims);
INFINIOP_API infiniopStatus_t infiniopGetReduceSumWorkspaceSize(infiniopReduceSumDescriptor_t desc,
                                                                uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopReduceSum(infiniopReduceSumDescriptor_t desc, void* workspace,
                                                uint64_t workspace_size, void* dst, const void* src,
                                                void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyReduceSumDescriptor(infiniopReduceSumDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
