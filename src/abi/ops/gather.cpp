// Gather's part of the C ABI.
#include "tilework/gather.h"
#include "abi/descriptor.h"
#include "ops/index/gather_plan.h"

using namespace tilework;

infiniopStatus_t infiniopCreateGatherDescriptor(infiniopHandle_t handle,
                                                infiniopGatherDescriptor_t* desc,
                                                infiniopTensorDescriptor_t dst,
                                                infiniopTensorDescriptor_t data,
                                                infiniopTensorDescriptor_t indices, int axis) {
  return abi::create(gather::kPrototype, handle, desc, {dst}, {data, indices},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return gather::check(inputs, outputs, axis);
                     });
}

infiniopStatus_t infiniopInferGatherShape(uint64_t* ndim, uint64_t* shape,
                                          infiniopTensorDescriptor_t data,
                                          infiniopTensorDescriptor_t indices, int axis) {
  return abi::guard(gather::kPrototype.name, [&] {
    abi::write_shape(
        gather::infer_shape(abi::read_tensors(gather::kPrototype.inputs, {data, indices}), axis),
        ndim, shape);
  });
}

infiniopStatus_t infiniopGather(infiniopGatherDescriptor_t desc, void* dst, const void* data,
                                const void* indices, void* stream) {
  return abi::run(gather::kPrototype, desc,
                  {.inputs = {data, indices}, .outputs = {dst}, .stream = stream});
}

infiniopStatus_t infiniopDestroyGatherDescriptor(infiniopGatherDescriptor_t desc) {
  return abi::destroy(gather::kPrototype, desc);
}
