// What Where means on every device.
#pragma once

#include "core/prototype.h"

namespace tilework::where {

extern const Prototype kPrototype;

struct Problem {
  Tensor x, y, condition, dst;
};

Problem check(const Tensors& inputs, const Tensors& outputs);

}  // namespace tilework::where
