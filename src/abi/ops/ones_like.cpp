// OnesLike's part of the C ABI.
#include "tilework/ones_like.h"
#include "abi/descriptor.h"
#include "ops/elementwise/ones_like_plan.h"

using namespace tilework;

infiniopStatus_t infiniopCreateOnesLikeDescriptor(infiniopHandle_t handle,
                                                  infiniopOnesLikeDescriptor_t* desc,
                                                  infiniopTensorDescriptor_t y,
                                                  infiniopTensorDescriptor_t x) {
  return abi::create(ones_like::kPrototype, handle, desc, {y}, {x},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return ones_like::check(inputs, outputs);
                     });
}

infiniopStatus_t infiniopOnesLike(infiniopOnesLikeDescriptor_t desc, void* y, const void* x,
                                  void* stream) {
  return abi::run(ones_like::kPrototype, desc, {.inputs = {x}, .outputs = {y}, .stream = stream});
}

infiniopStatus_t infiniopDestroyOnesLikeDescriptor(infiniopOnesLikeDescriptor_t desc) {
  return abi::destroy(ones_like::kPrototype, desc);
}
