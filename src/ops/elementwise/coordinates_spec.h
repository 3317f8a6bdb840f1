// What Coordinates1DTo2D means on every device.
#pragma once

#include "core/prototype.h"

namespace tilework::coordinates {

extern const Prototype kPrototype;

struct Problem {
  Tensor x, row, col, n;
  int64_t width_offset;  // of W in `shape`, in bytes
};

Problem check(const Tensors& inputs, const Tensors& outputs);

}  // namespace tilework::coordinates
