// The reductions' part of the C ABI.
#include "tilework/reduce.h"
#include "abi/descriptor.h"
#include "ops/reduce/reduce_plan.h"

using namespace tilework;
using reduce::Kind;

namespace {

reduce::Attributes read_attributes(const int* axis, int num_axis, int keepdims) {
  require(num_axis >= 0 && num_axis <= kMaxRank, Status::kBadParam, "num_axis is ", num_axis,
          "; expected 0 to ", kMaxRank);
  require(num_axis == 0 || axis != nullptr, Status::kBadParam, "axis is null; expected ", num_axis,
          " axes");
  return {Shape(axis, axis + num_axis), keepdims > 0};
}

template <class Opaque>
infiniopStatus_t create(Kind kind, infiniopHandle_t handle, Opaque** desc,
                        infiniopTensorDescriptor_t dst, infiniopTensorDescriptor_t src,
                        const int* axis, int num_axis, int keepdims) {
  return abi::create(prototype_of(kind), handle, desc, {dst}, {src},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return check(kind, inputs, outputs,
                                    read_attributes(axis, num_axis, keepdims));
                     });
}

infiniopStatus_t run(Kind kind, const void* desc, void* workspace, uint64_t workspace_size,
                     void* dst, const void* src, void* stream) {
  return abi::run(prototype_of(kind), desc,
                  {{src}, {dst}, static_cast<std::byte*>(workspace), stream}, workspace_size);
}

}  // namespace

infiniopStatus_t infiniopInferReduceShape(uint64_t* ndim, uint64_t* shape,
                                          infiniopTensorDescriptor_t src, const int* axis,
                                          int num_axis, int keepdims) {
  return abi::guard("Reduce", [&] {
    const Tensors inputs = abi::read_tensors(prototype_of(Kind::kMax).inputs, {src});
    abi::write_shape(infer_shape(Kind::kMax, inputs, read_attributes(axis, num_axis, keepdims)),
                     ndim, shape);
  });
}

infiniopStatus_t infiniopCreateReduceMaxDescriptor(infiniopHandle_t handle,
                                                   infiniopReduceMaxDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const int* axis,
                                                   int num_axis, int keepdims) {
  return create(Kind::kMax, handle, desc, dst, src, axis, num_axis, keepdims);
}

infiniopStatus_t infiniopGetReduceMaxWorkspaceSize(infiniopReduceMaxDescriptor_t desc,
                                                   uint64_t* size) {
  return abi::get_workspace_size(prototype_of(Kind::kMax), desc, size);
}

infiniopStatus_t infiniopReduceMax(infiniopReduceMaxDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* dst, const void* src,
                                   void* stream) {
  return run(Kind::kMax, desc, workspace, workspace_size, dst, src, stream);
}

infiniopStatus_t infiniopDestroyReduceMaxDescriptor(infiniopReduceMaxDescriptor_t desc) {
  return abi::destroy(prototype_of(Kind::kMax), desc);
}

infiniopStatus_t infiniopCreateReduceMinDescriptor(infiniopHandle_t handle,
                                                   infiniopReduceMinDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const int* axis,
                                                   int num_axis, int keepdims) {
  return create(Kind::kMin, handle, desc, dst, src, axis, num_axis, keepdims);
}

infiniopStatus_t infiniopGetReduceMinWorkspaceSize(infiniopReduceMinDescriptor_t desc,
                                                   uint64_t* size) {
  return abi::get_workspace_size(prototype_of(Kind::kMin), desc, size);
}

infiniopStatus_t infiniopReduceMin(infiniopReduceMinDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* dst, const void* src,
                                   void* stream) {
  return run(Kind::kMin, desc, workspace, workspace_size, dst, src, stream);
}

infiniopStatus_t infiniopDestroyReduceMinDescriptor(infiniopReduceMinDescriptor_t desc) {
  return abi::destroy(prototype_of(Kind::kMin), desc);
}

infiniopStatus_t infiniopCreateReduceMeanDescriptor(infiniopHandle_t handle,
                                                    infiniopReduceMeanDescriptor_t* desc,
                                                    infiniopTensorDescriptor_t dst,
                                                    infiniopTensorDescriptor_t src, const int* axis,
                                                    int num_axis, int keepdims) {
  return create(Kind::kMean, handle, desc, dst, src, axis, num_axis, keepdims);
}

infiniopStatus_t infiniopGetReduceMeanWorkspaceSize(infiniopReduceMeanDescriptor_t desc,
                                                    uint64_t* size) {
  return abi::get_workspace_size(prototype_of(Kind::kMean), desc, size);
}

infiniopStatus_t infiniopReduceMean(infiniopReduceMeanDescriptor_t desc, void* workspace,
                                    uint64_t workspace_size, void* dst, const void* src,
                                    void* stream) {
  return run(Kind::kMean, desc, workspace, workspace_size, dst, src, stream);
}

infiniopStatus_t infiniopDestroyReduceMeanDescriptor(infiniopReduceMeanDescriptor_t desc) {
  return abi::destroy(prototype_of(Kind::kMean), desc);
}

infiniopStatus_t infiniopCreateReduceSumDescriptor(infiniopHandle_t handle,
                                                   infiniopReduceSumDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const int* axis,
                                                   int num_axis, int keepdims) {
  return create(Kind::kSum, handle, desc, dst, src, axis, num_axis, keepdims);
}

infiniopStatus_t infiniopGetReduceSumWorkspaceSize(infiniopReduceSumDescriptor_t desc,
                                                   uint64_t* size) {
  return abi::get_workspace_size(prototype_of(Kind::kSum), desc, size);
}

infiniopStatus_t infiniopReduceSum(infiniopReduceSumDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* dst, const void* src,
                                   void* stream) {
  return run(Kind::kSum, desc, workspace, workspace_size, dst, src, stream);
}

infiniopStatus_t infiniopDestroyReduceSumDescriptor(infiniopReduceSumDescriptor_t desc) {
  return abi::destroy(prototype_of(Kind::kSum), desc);
}
