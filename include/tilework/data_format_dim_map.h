/* DataFormatDimMap: the position in dst_format of each axis x of src_format, for i32 and i64.
 * y may lie exactly over x. */
#ifndef TILEWORK_DATA_FORMAT_DIM_MAP_H
#define TILEWORK_DATA_FORMAT_DIM_MAP_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct infiniopDataFormatDimMapDescriptor* infiniopDataFormatDimMapDescriptor_t;

/* Null formats mean "NHWC" and "NCHW". */
INFINIOP_API infiniopStatus_t infiniopCreateDataFormatDimMapDescriptor(
    infiniopHandle_t handle, infiniopDataFormatDimMapDescriptor_t* desc,
    infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t x, const char* src_format,
    const char* dst_format);
INFINIOP_API infiniopStatus_t infiniopDataFormatDimMap(infiniopDataFormatDimMapDescriptor_t desc,
                                                       void* y, const void* x, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyDataFormatDimMapDescriptor(infiniopDataFormatDimMapDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
