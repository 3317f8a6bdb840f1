/* OnesLike: ones in the shape and type of x, for every type. y may lie exactly over x. */
#ifndef TILEWORK_ONES_LIKE_H
#define TILEWORK_ONES_LIKE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopOnesLikeDescriptor* infiniopOnesLikeDescriptor_t;

INFINIOP_API infiniopStatus_t infiniopCreateOnesLikeDescriptor(infiniopHandle_t handle,
                                                               infiniopOnesLikeDescriptor_t* desc,
                                                               infiniopTensorDescriptor_t y,
                                                               infiniopTensorDescriptor_t x);
INFINIOP_API infiniopStatus_t infiniopOnesLike(infiniopOnesLikeDescriptor_t desc, void* y,
                                               const void* x, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyOnesLikeDescriptor(infiniopOnesLikeDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
