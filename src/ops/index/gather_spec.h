// What Gather means on every device.
#pragma once

#include "core/fold.h"
#include "core/prototype.h"

namespace tilework::gather {

extern const Prototype kPrototype;

Shape gathered_shape(Shape data, const Shape& indices, int64_t axis);
Shape infer_shape(const Tensors& inputs, int64_t axis);

struct Problem {
  Tensor indices;
  int64_t width;         // of an element of data
  int64_t size, stride;  // of the gathered axis; the stride in bytes
  // Over dst, with the operands below. Data's stride is zero along the axes of the indices.
  Loop loop;
};
enum LoopOperand : uint8_t { kDst, kData, kIndices };

Problem check(const Tensors& inputs, const Tensors& outputs, int64_t axis);

}  // namespace tilework::gather
