// BoundingBoxEncode, BoundingBoxDecode and BoxIoU in the C ABI.
#include "abi/lowered.h"
#include "ops/detection/boxes_plan.h"
#include "tilework/bounding_box_encode.h"
#include "tilework/detection.h"

using namespace tilework;
using boxes::kDecode, boxes::kEncode, boxes::kIou;

namespace {

boxes::Attributes read_attributes(const float* means, const float* stds) {
  boxes::Attributes attributes;
  if (means != nullptr) std::copy_n(means, 4, attributes.means.begin());
  if (stds != nullptr) std::copy_n(stds, 4, attributes.stds.begin());
  return attributes;
}

}  // namespace

infiniopStatus_t infiniopCreateBoundingBoxEncodeDescriptor(
    infiniopHandle_t handle, infiniopBoundingBoxEncodeDescriptor_t* desc,
    infiniopTensorDescriptor_t deltas, infiniopTensorDescriptor_t anchor_box,
    infiniopTensorDescriptor_t ground_truth_box, const float* means, const float* stds) {
  return abi::create(kEncode, handle, desc, {deltas}, {anchor_box, ground_truth_box},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return check_encode(inputs, outputs, read_attributes(means, stds));
                     });
}

infiniopStatus_t infiniopBoundingBoxEncode(infiniopBoundingBoxEncodeDescriptor_t desc, void* deltas,
                                           const void* anchor_box, const void* ground_truth_box,
                                           void* stream) {
  return abi::run(
      kEncode, desc,
      {.inputs = {anchor_box, ground_truth_box}, .outputs = {deltas}, .stream = stream});
}

infiniopStatus_t infiniopDestroyBoundingBoxEncodeDescriptor(
    infiniopBoundingBoxEncodeDescriptor_t desc) {
  return abi::destroy(kEncode, desc);
}

infiniopStatus_t infiniopCreateBoundingBoxDecodeDescriptor(
    infiniopHandle_t handle, infiniopBoundingBoxDecodeDescriptor_t* desc,
    infiniopTensorDescriptor_t boxes, infiniopTensorDescriptor_t anchor_box,
    infiniopTensorDescriptor_t deltas, const float* means, const float* stds,
    const int64_t* max_shape, float wh_ratio_clip) {
  return abi::create(kDecode, handle, desc, {boxes}, {anchor_box, deltas},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       auto attributes = read_attributes(means, stds);
                       if (max_shape != nullptr)
                         attributes.max_shape = {max_shape[0], max_shape[1]};
                       attributes.wh_ratio_clip = wh_ratio_clip;
                       return check_decode(inputs, outputs, attributes);
                     });
}

infiniopStatus_t infiniopBoundingBoxDecode(infiniopBoundingBoxDecodeDescriptor_t desc, void* boxes,
                                           const void* anchor_box, const void* deltas,
                                           void* stream) {
  return abi::run(kDecode, desc,
                  {.inputs = {anchor_box, deltas}, .outputs = {boxes}, .stream = stream});
}

infiniopStatus_t infiniopDestroyBoundingBoxDecodeDescriptor(
    infiniopBoundingBoxDecodeDescriptor_t desc) {
  return abi::destroy(kDecode, desc);
}

infiniopStatus_t infiniopCreateBoxIoUDescriptor(infiniopHandle_t handle,
                                                infiniopBoxIoUDescriptor_t* desc,
                                                infiniopTensorDescriptor_t iou,
                                                infiniopTensorDescriptor_t boxes1,
                                                infiniopTensorDescriptor_t boxes2) {
  return abi::create_lowered(
      kIou, handle, desc, {iou}, {boxes1, boxes2},
      [](const Inputs& in, Lowering& out) { abi::lower_node(kIou, in, out); });
}

infiniopStatus_t infiniopGetBoxIoUWorkspaceSize(infiniopBoxIoUDescriptor_t desc, uint64_t* size) {
  return abi::get_workspace_size(kIou, desc, size);
}

infiniopStatus_t infiniopBoxIoU(infiniopBoxIoUDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* iou, const void* boxes1,
                                const void* boxes2, void* stream) {
  return abi::run(kIou, desc, {{boxes1, boxes2}, {iou}, static_cast<std::byte*>(workspace), stream},
                  workspace_size);
}

infiniopStatus_t infiniopDestroyBoxIoUDescriptor(infiniopBoxIoUDescriptor_t desc) {
  return abi::destroy(kIou, desc);
}
