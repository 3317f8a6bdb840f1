// RoIAlign's part of the C ABI.
#include "ops/image/roi_align.h"
#include "abi/lowered.h"
#include "tilework/detection.h"

using namespace tilework;
using resample::kRoIAlign;

infiniopStatus_t infiniopCreateRoIAlignDescriptor(
    infiniopHandle_t handle, infiniopRoIAlignDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t boxes, float spatial_scale,
    int sampling_ratio, int aligned) {
  return abi::create_lowered(kRoIAlign, handle, desc, {y}, {x, boxes},
                             [&](const Inputs& in, Lowering& out) {
                               abi::require_rank("y", out.output(0), 4, 4, "[K, C, rows, columns]");
                               const Shape& shape = out.output(0).shape();
                               abi::lower_node(kRoIAlign, in, out,
                                               {{"output_size", Shape{shape[2], shape[3]}},
                                                {"spatial_scale", spatial_scale},
                                                {"sampling_ratio", sampling_ratio},
                                                {"aligned", aligned != 0 ? 1 : 0}});
                             });
}

infiniopStatus_t infiniopGetRoIAlignWorkspaceSize(infiniopRoIAlignDescriptor_t desc,
                                                  uint64_t* size) {
  return abi::get_workspace_size(kRoIAlign, desc, size);
}

infiniopStatus_t infiniopRoIAlign(infiniopRoIAlignDescriptor_t desc, void* workspace,
                                  uint64_t workspace_size, void* y, const void* x,
                                  const void* boxes, void* stream) {
  return abi::run(kRoIAlign, desc, {{x, boxes}, {y}, static_cast<std::byte*>(workspace), stream},
                  workspace_size);
}

infiniopStatus_t infiniopDestroyRoIAlignDescriptor(infiniopRoIAlignDescriptor_t desc) {
  return abi::destroy(kRoIAlign, desc);
}
