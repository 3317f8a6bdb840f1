// Where's part of the C ABI.
#include "tilework/where.h"
#include "abi/descriptor.h"
#include "ops/elementwise/where_plan.h"

using namespace tilework;

infiniopStatus_t infiniopCreateWhereDescriptor(infiniopHandle_t handle,
                                               infiniopWhereDescriptor_t* desc,
                                               infiniopTensorDescriptor_t dst,
                                               infiniopTensorDescriptor_t x,
                                               infiniopTensorDescriptor_t y,
                                               infiniopTensorDescriptor_t condition) {
  return abi::create(
      where::kPrototype, handle, desc, {dst}, {x, y, condition},
      [&](const Tensors& inputs, const Tensors& outputs) { return where::check(inputs, outputs); });
}

infiniopStatus_t infiniopWhere(infiniopWhereDescriptor_t desc, void* dst, const void* x,
                               const void* y, const void* condition, void* stream) {
  return abi::run(where::kPrototype, desc,
                  {.inputs = {x, y, condition}, .outputs = {dst}, .stream = stream});
}

infiniopStatus_t infiniopDestroyWhereDescriptor(infiniopWhereDescriptor_t desc) {
  return abi::destroy(where::kPrototype, desc);
}
