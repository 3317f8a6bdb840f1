/* Where: dst = condition ? x : y, for every type. The four shapes are equal, so broadcast with zero
 * strides. condition is u8 or bool. dst may lie exactly over an input of its type and layout. */
#ifndef TILEWORK_WHERE_H
#define TILEWORK_WHERE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopWhereDescriptor* infiniopWhereDescriptor_t;

INFINIOP_API infiniopStatus_t infiniopCreateWhereDescriptor(infiniopHandle_t handle,
                                                            infiniopWhereDescriptor_t* desc,
                                                            infiniopTensorDescriptor_t dst,
                                                            infiniopTensorDescriptor_t x,
                                                            infiniopTensorDescriptor_t y,
                                                            infiniopTensorDescriptor_t condition);
INFINIOP_API infiniopStatus_t infiniopWhere(infiniopWhereDescriptor_t desc, void* dst,
                                            const void* x, const void* y, const void* condition,
                                            void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyWhereDescriptor(infiniopWhereDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
