// What OnesLike means on every device.
#pragma once

#include "core/prototype.h"

namespace tilework::ones_like {

extern const Prototype kPrototype;

struct Problem {
  Tensor y;
};

Problem check(const Tensors& inputs, const Tensors& outputs);

}  // namespace tilework::ones_like
