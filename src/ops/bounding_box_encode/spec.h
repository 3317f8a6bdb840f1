// What BoundingBoxEncode means on every device.
#pragma once

#include <array>

#include "core/prototype.h"

namespace tilework::bounding_box_encode {

extern const Prototype kPrototype;

struct Attributes {
  std::array<float, 4> means{};
  std::array<float, 4> stds{1, 1, 1, 1};
};

struct Problem {
  Tensor anchor_box, ground_truth_box, deltas;
  Attributes attributes;
};

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);

}  // namespace tilework::bounding_box_encode
