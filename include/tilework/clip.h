/* Clip: dst = min(max(src, min), max), for every type but bool. dst may lie exactly over src. */
#ifndef TILEWORK_CLIP_H
#define TILEWORK_CLIP_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopClipDescriptor* infiniopClipDescriptor_t;

/* max comes first. The bounds round to nearest for float types; for integers they round inward
 * and saturate, and NaN is refused. */
INFINIOP_API infiniopStatus_t infiniopCreateClipDescriptor(infiniopHandle_t handle,
                                                           infiniopClipDescriptor_t* desc,
                                                           infiniopTensorDescriptor_t dst,
                                                           infiniopTensorDescriptor_t src,
                                                           float max, float min);

/* Each bound is one value of src's type in host memory, or null to clip nothing on that side. */
INFINIOP_API infiniopStatus_t infiniopCreateTypedClipDescriptor(infiniopHandle_t handle,
                                                                infiniopClipDescriptor_t* desc,
                                                                infiniopTensorDescriptor_t dst,
                                                                infiniopTensorDescriptor_t src,
                                                                const void* max, const void* min);

INFINIOP_API infiniopStatus_t infiniopClip(infiniopClipDescriptor_t desc, void* dst,
                                           const void* src, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyClipDescriptor(infiniopClipDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
