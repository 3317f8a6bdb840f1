/* The convolution and the pools among infiniop's base operators, over n spatial axes. Each axis
 * has one pad, which goes on both sides. */
#ifndef TILEWORK_BASE_IMAGES_H
#define TILEWORK_BASE_IMAGES_H

#include "../core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Cross-correlation of x, [N, C, ...], with w, [M, C, ...]. Each array has n 64-bit integers. */
INFINIOP_DECLARE_DESCRIPTOR(Conv);
INFINIOP_API infiniopStatus_t infiniopCreateConvDescriptor(
    infiniopHandle_t handle, infiniopConvDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t w, void* pads, void* strides,
    void* dilations, uint64_t n);
INFINIOP_API infiniopStatus_t infiniopGetConvWorkspaceSize(infiniopConvDescriptor_t desc,
                                                           uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopConv(infiniopConvDescriptor_t desc, void* workspace,
                                           uint64_t workspace_size, void* y, const void* x,
                                           const void* w, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyConvDescriptor(infiniopConvDescriptor_t desc);

/* Padding is left out, and NaN is passed on. */
INFINIOP_DECLARE_DESCRIPTOR(MaxPool);
INFINIOP_API infiniopStatus_t infiniopCreateMaxPoolDescriptor(
    infiniopHandle_t handle, infiniopMaxPoolDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, const uint64_t* kernel_shape, const uint64_t* pads,
    const int64_t* strides, uint64_t n);
INFINIOP_API infiniopStatus_t infiniopGetMaxPoolWorkspaceSize(infiniopMaxPoolDescriptor_t desc,
                                                              uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopMaxPool(infiniopMaxPoolDescriptor_t desc, void* workspace,
                                              uint64_t workspace_size, void* y, const void* x,
                                              void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyMaxPoolDescriptor(infiniopMaxPoolDescriptor_t desc);

/* Padding counts as zeros. */
INFINIOP_DECLARE_DESCRIPTOR(AvgPool);
INFINIOP_API infiniopStatus_t infiniopCreateAvgPoolDescriptor(
    infiniopHandle_t handle, infiniopAvgPoolDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, const uint64_t* kernel_shape, const uint64_t* pads,
    const int64_t* strides, uint64_t n);
INFINIOP_API infiniopStatus_t infiniopGetAvgPoolWorkspaceSize(infiniopAvgPoolDescriptor_t desc,
                                                              uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopAvgPool(infiniopAvgPoolDescriptor_t desc, void* workspace,
                                              uint64_t workspace_size, void* y, const void* x,
                                              void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyAvgPoolDescriptor(infiniopAvgPoolDescriptor_t desc);

/* The mean over the axes after the second. y is [N, C, 1, ..., 1]. */
INFINIOP_DECLARE_DESCRIPTOR(GlobalAvgPool);
INFINIOP_API infiniopStatus_t infiniopCreateGlobalAvgPoolDescriptor(
    infiniopHandle_t handle, infiniopGlobalAvgPoolDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x);
INFINIOP_API infiniopStatus_t
infiniopGetGlobalAvgPoolWorkspaceSize(infiniopGlobalAvgPoolDescriptor_t desc, uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopGlobalAvgPool(infiniopGlobalAvgPoolDescriptor_t desc,
                                                    void* workspace, uint64_t workspace_size,
                                                    void* y, const void* x, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyGlobalAvgPoolDescriptor(infiniopGlobalAvgPoolDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
