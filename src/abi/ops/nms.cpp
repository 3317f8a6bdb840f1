// NMS's part of the C ABI.
#include "abi/lowered.h"
#include "ops/detection/nms_ranked.h"
#include "tilework/detection.h"

using namespace tilework;
using nms::ranked::kMeasuring;

infiniopStatus_t infiniopCreateNMSDescriptor(
    infiniopHandle_t handle, infiniopNMSDescriptor_t* desc, infiniopTensorDescriptor_t indices,
    infiniopTensorDescriptor_t count, infiniopTensorDescriptor_t boxes,
    infiniopTensorDescriptor_t scores, infiniopTensorDescriptor_t classes, double iou_threshold) {
  return abi::create_lowered(kMeasuring, handle, desc, {indices, count}, {boxes, scores, classes},
                             [&](const Inputs& in, Lowering& out) {
                               require_shape("indices", out.output(0).tensor,
                                             {nms::ranked::count_boxes(in)});
                               require_shape("count", out.output(1).tensor, {1});
                               nms::ranked::suppress(in, out, iou_threshold);
                             });
}

infiniopStatus_t infiniopGetNMSWorkspaceSize(infiniopNMSDescriptor_t desc, uint64_t* size) {
  return abi::get_workspace_size(kMeasuring, desc, size);
}

infiniopStatus_t infiniopNMS(infiniopNMSDescriptor_t desc, void* workspace, uint64_t workspace_size,
                             void* indices, void* count, const void* boxes, const void* scores,
                             const void* classes, void* stream) {
  return abi::run(
      kMeasuring, desc,
      {{boxes, scores, classes}, {indices, count}, static_cast<std::byte*>(workspace), stream},
      workspace_size);
}

infiniopStatus_t infiniopDestroyNMSDescriptor(infiniopNMSDescriptor_t desc) {
  return abi::destroy(kMeasuring, desc);
}
