/* The rest of a detector's tail, beside bounding_box_encode.h. A box is x1, y1, x2, y2, in f32, f16
 * or bf16. Only BoundingBoxDecode adds 1 to widths and heights. */
#ifndef TILEWORK_DETECTION_H
#define TILEWORK_DETECTION_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The inverse of BoundingBoxEncode, with its means and stds. Ratios of sizes are held between
 * wh_ratio_clip and its reciprocal, unless it is 0. max_shape is null, or the height and the width
 * of an image to clip the boxes to. boxes may lie exactly over either input. */
INFINIOP_DECLARE_DESCRIPTOR(BoundingBoxDecode);
INFINIOP_API infiniopStatus_t infiniopCreateBoundingBoxDecodeDescriptor(
    infiniopHandle_t handle, infiniopBoundingBoxDecodeDescriptor_t* desc,
    infiniopTensorDescriptor_t boxes, infiniopTensorDescriptor_t anchor_box,
    infiniopTensorDescriptor_t deltas, const float* means, const float* stds,
    const int64_t* max_shape, float wh_ratio_clip);
INFINIOP_API infiniopStatus_t infiniopBoundingBoxDecode(infiniopBoundingBoxDecodeDescriptor_t desc,
                                                        void* boxes, const void* anchor_box,
                                                        const void* deltas, void* stream);
INFINIOP_API infiniopStatus_t
infiniopDestroyBoundingBoxDecodeDescriptor(infiniopBoundingBoxDecodeDescriptor_t desc);

/* The intersection over the union of each pair: [..., N, 4] and [..., M, 4] give [..., N, M]. */
INFINIOP_DECLARE_DESCRIPTOR(BoxIoU);
INFINIOP_API infiniopStatus_t infiniopCreateBoxIoUDescriptor(infiniopHandle_t handle,
                                                             infiniopBoxIoUDescriptor_t* desc,
                                                             infiniopTensorDescriptor_t iou,
                                                             infiniopTensorDescriptor_t boxes1,
                                                             infiniopTensorDescriptor_t boxes2);
INFINIOP_API infiniopStatus_t infiniopGetBoxIoUWorkspaceSize(infiniopBoxIoUDescriptor_t desc,
                                                             uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopBoxIoU(infiniopBoxIoUDescriptor_t desc, void* workspace,
                                             uint64_t workspace_size, void* iou, const void* boxes1,
                                             const void* boxes2, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyBoxIoUDescriptor(infiniopBoxIoUDescriptor_t desc);

/* Greedy suppression of boxes, [N, 4], by scores, [N]. With classes, i32 or i64 [N], which may be
 * null, only boxes of one class suppress each other. count, i64 [1], receives the number kept.
 * indices, i64 [N], receives those by falling score, and then -1. */
INFINIOP_DECLARE_DESCRIPTOR(NMS);
INFINIOP_API infiniopStatus_t infiniopCreateNMSDescriptor(
    infiniopHandle_t handle, infiniopNMSDescriptor_t* desc, infiniopTensorDescriptor_t indices,
    infiniopTensorDescriptor_t count, infiniopTensorDescriptor_t boxes,
    infiniopTensorDescriptor_t scores, infiniopTensorDescriptor_t classes, double iou_threshold);
INFINIOP_API infiniopStatus_t infiniopGetNMSWorkspaceSize(infiniopNMSDescriptor_t desc,
                                                          uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopNMS(infiniopNMSDescriptor_t desc, void* workspace,
                                          uint64_t workspace_size, void* indices, void* count,
                                          const void* boxes, const void* scores,
                                          const void* classes, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyNMSDescriptor(infiniopNMSDescriptor_t desc);

/* Pools x, [N, C, H, W], over boxes, [K, 5], each of which begins with its sample's index, to y,
 * [K, C, rows, columns]. A sampling_ratio of 0 or less adapts to each box's size. */
INFINIOP_DECLARE_DESCRIPTOR(RoIAlign);
INFINIOP_API infiniopStatus_t infiniopCreateRoIAlignDescriptor(
    infiniopHandle_t handle, infiniopRoIAlignDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t boxes, float spatial_scale,
    int sampling_ratio, int aligned);
INFINIOP_API infiniopStatus_t infiniopGetRoIAlignWorkspaceSize(infiniopRoIAlignDescriptor_t desc,
                                                               uint64_t* size);
INFINIOP_API infiniopStatus_t infiniopRoIAlign(infiniopRoIAlignDescriptor_t desc, void* workspace,
                                               uint64_t workspace_size, void* y, const void* x,
                                               const void* boxes, void* stream);
INFINIOP_API infiniopStatus_t infiniopDestroyRoIAlignDescriptor(infiniopRoIAlignDescriptor_t desc);

#ifdef __cplusplus
}
#endif

#endif
