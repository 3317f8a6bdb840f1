// What Clip means on every device.
#pragma once

#include "core/prototype.h"

namespace tilework::clip {

extern const Prototype kPrototype;

struct Bounds {
  uint64_t low, high;  // bits of the tensor's type; low <= high, or else both are the same NaN
};

// From values of that type, or null.
Bounds read_bounds(DataType type, const void* min, const void* max);

struct Problem {
  Tensor src, dst;
  std::optional<Bounds> bounds;  // if none, each run takes min and max, or null, after src
};

Problem check(const Tensors& inputs, const Tensors& outputs, float min, float max);

// The bounds are values of src's type, or null.
Problem check_typed(const Tensors& inputs, const Tensors& outputs, const void* min,
                    const void* max);

}  // namespace tilework::clip
