// Coordinates1DTo2D's part of the C ABI.
#include "tilework/coordinates.h"
#include "abi/descriptor.h"
#include "ops/elementwise/coordinates_plan.h"

using namespace tilework;

infiniopStatus_t infiniopCreateCoordinates1DTo2DDescriptor(
    infiniopHandle_t handle, infiniopCoordinates1DTo2DDescriptor_t* desc,
    infiniopTensorDescriptor_t row, infiniopTensorDescriptor_t col, infiniopTensorDescriptor_t n,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t shape) {
  return abi::create(coordinates::kPrototype, handle, desc, {row, col, n}, {x, shape},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       return coordinates::check(inputs, outputs);
                     });
}

infiniopStatus_t infiniopCoordinates1DTo2D(infiniopCoordinates1DTo2DDescriptor_t desc, void* row,
                                           void* col, void* n, const void* x, const void* shape,
                                           void* stream) {
  return abi::run(coordinates::kPrototype, desc,
                  {.inputs = {x, shape}, .outputs = {row, col, n}, .stream = stream});
}

infiniopStatus_t infiniopDestroyCoordinates1DTo2DDescriptor(
    infiniopCoordinates1DTo2DDescriptor_t desc) {
  return abi::destroy(coordinates::kPrototype, desc);
}
