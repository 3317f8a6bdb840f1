/* BoundingBoxEncode: a detector's regression targets, from boxes [..., 4] as x1, y1, x2, y2 in f32,
 * f16 or bf16. deltas may lie exactly over either input. */
#ifndef TILEWORK_BOUNDING_BOX_ENCODE_H
#define TILEWORK_BOUNDING_BOX_ENCODE_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopBoundingBoxEncodeDescriptor* infiniopBoundingBoxEncodeDescriptor_t;

/* means and stds are four values each in host memory, or null for zeros and for ones. */
INFINIOP_API infiniopStatus_t infiniopCreateBoundingBoxEncodeDescriptor(
    infiniopHandle_t handle, infiniopBoundingBoxEncodeDescriptor_t* desc,
    infiniopTensorDescriptor_t deltas, infiniopTensorDescriptor_t anchor_box,
    infiniopTensorDescriptor_t ground_truth_box, const float* means, const float* stds);
INFINIOP_API infiniopStatus_t infiniopBoundingBoxEncode(infiniopBoundingBoxEncodeDescriptor_t desc,
                                                        void* deltas, const void* anchor_box,
                                                        const void* ground_truth_box, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyBoundingBoxEncodeDescriptor(infiniopBoundingBoxEncodeDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
