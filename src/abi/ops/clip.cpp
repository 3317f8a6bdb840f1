// Clip's part of the C ABI.
#include "tilework/clip.h"
#include "abi/descriptor.h"
#include "ops/elementwise/clip_plan.h"

using namespace tilework;

infiniopStatus_t infiniopCreateClipDescriptor(infiniopHandle_t handle,
                                              infiniopClipDescriptor_t* desc,
                                              infiniopTensorDescriptor_t dst,
                                              infiniopTensorDescriptor_t src, float max,
                                              float min) {
  return abi::create(clip::kPrototype, handle, desc, {dst}, {src},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return clip::check(inputs, outputs, min, max);
                     });
}

infiniopStatus_t infiniopCreateTypedClipDescriptor(infiniopHandle_t handle,
                                                   infiniopClipDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const void* max,
                                                   const void* min) {
  return abi::create(clip::kPrototype, handle, desc, {dst}, {src},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return clip::check_typed(inputs, outputs, min, max);
                     });
}

infiniopStatus_t infiniopClip(infiniopClipDescriptor_t desc, void* dst, const void* src,
                              void* stream) {
  return abi::run(clip::kPrototype, desc, {.inputs = {src}, .outputs = {dst}, .stream = stream});
}

infiniopStatus_t infiniopDestroyClipDescriptor(infiniopClipDescriptor_t desc) {
  return abi::destroy(clip::kPrototype, desc);
}
