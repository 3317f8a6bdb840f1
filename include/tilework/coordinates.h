/* Coordinates1DTo2D: row = x / W, col = x % W and n = W, where `shape` is a tensor of the four
 * values N, D, H, W. All tensors are i32, all i64 or all u64. */
#ifndef TILEWORK_COORDINATES_H
#define TILEWORK_COORDINATES_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopCoordinates1DTo2DDescriptor* infiniopCoordinates1DTo2DDescriptor_t;

INFINIOP_API infiniopStatus_t infiniopCreateCoordinates1DTo2DDescriptor(
    infiniopHandle_t handle, infiniopCoordinates1DTo2DDescriptor_t* desc,
    infiniopTensorDescriptor_t row, infiniopTensorDescriptor_t col, infiniopTensorDescriptor_t n,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t shape);
INFINIOP_API infiniopStatus_t infiniopCoordinates1DTo2D(infiniopCoordinates1DTo2DDescriptor_t desc,
                                                        void* row, void* col, void* n,
                                                        const void* x, const void* shape,
                                                        void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyCoordinates1DTo2DDescriptor(infiniopCoordinates1DTo2DDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
