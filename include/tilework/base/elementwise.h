/* The elementwise operators and the copies among infiniop's base operators. */
#ifndef TILEWORK_BASE_ELEMENTWISE_H
#define TILEWORK_BASE_ELEMENTWISE_H

#include "../core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* c = a + b, broadcast as in NumPy. c may lie exactly over an input. */
INFINIOP_DECLARE_DESCRIPTOR(Add);
INFINIOP_API infiniopStatus_t infiniopCreateAddDescriptor(infiniopHandle_t handle,
                                                          infiniopAddDescriptor_t* desc,
                                                          infiniopTensorDescriptor_t c,
                                                          infiniopTensorDescriptor_t a,
                                                          infiniopTensorDescriptor_t b);
INFINIOP_API infiniopStatus_t infiniopAdd(infiniopAddDescriptor_t desc, void* c, const void* a,
                                          const void* b, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyAddDescriptor(infiniopAddDescriptor_t desc);

/* y = max(x, 0), and NaN stays. y may lie exactly over x. */
INFINIOP_DECLARE_DESCRIPTOR(Relu);
INFINIOP_API infiniopStatus_t infiniopCreateReluDescriptor(infiniopHandle_t handle,
                                                           infiniopReluDescriptor_t* desc,
                                                           infiniopTensorDescriptor_t y,
                                                           infiniopTensorDescriptor_t x);
INFINIOP_API infiniopStatus_t infiniopRelu(infiniopReluDescriptor_t desc, void* y, const void* x,
                                           void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyReluDescriptor(infiniopReluDescriptor_t desc);

/* Copies x, of any type, broadcast to y's shape. */
INFINIOP_DECLARE_DESCRIPTOR(Expand);
INFINIOP_API infiniopStatus_t infiniopCreateExpandDescriptor(infiniopHandle_t handle,
                                                             infiniopExpandDescriptor_t* desc,
                                                             infiniopTensorDescriptor_t y,
                                                             infiniopTensorDescriptor_t x);
INFINIOP_API infiniopStatus_t infiniopExpand(infiniopExpandDescriptor_t desc, void* y,
                                             const void* x, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyExpandDescriptor(infiniopExpandDescriptor_t desc);

/* Copies src, of any type, to dst's strides. The two may interleave. */
INFINIOP_DECLARE_DESCRIPTOR(Rearrange);
INFINIOP_API infiniopStatus_t infiniopCreateRearrangeDescriptor(infiniopHandle_t handle,
                                                                infiniopRearrangeDescriptor_t* desc,
                                                                infiniopTensorDescriptor_t dst,
                                                                infiniopTensorDescriptor_t src);
INFINIOP_API infiniopStatus_t infiniopRearrange(infiniopRearrangeDescriptor_t desc, void* dst,
                                                const void* src, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyRearrangeDescriptor(infiniopRearrangeDescriptor_t desc);

/* c = a * b * sigmoid(b), in equal shapes. c may lie exactly over an input, or interleave with
 * it. */
INFINIOP_DECLARE_DESCRIPTOR(SwiGLU);
INFINIOP_API infiniopStatus_t infiniopCreateSwiGLUDescriptor(infiniopHandle_t handle,
                                                             infiniopSwiGLUDescriptor_t* desc,
                                                             infiniopTensorDescriptor_t c,
                                                             infiniopTensorDescriptor_t a,
                                                             infiniopTensorDescriptor_t b);
INFINIOP_API infiniopStatus_t infiniopSwiGLU(infiniopSwiGLUDescriptor_t desc, void* c,
                                             const void* a, const void* b, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroySwiGLUDescriptor(infiniopSwiGLUDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
