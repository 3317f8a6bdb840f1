// What BoundingBoxEncode, BoundingBoxDecode and BoxIoU mean on every device.
#pragma once

#include <array>

#include "core/prototype.h"
#include "ops/detection/boxes_formulas.h"

namespace tilework::boxes {

extern const Prototype kEncode, kDecode, kIou;

struct Attributes {
  std::array<float, 4> means{};
  std::array<float, 4> stds{1, 1, 1, 1};
  Shape max_shape;  // these two for decoding
  float wh_ratio_clip = 0;
};

struct Encode {
  Tensor anchor_box, ground_truth_box, deltas;
  Attributes attributes;
};

struct Decode {
  Tensor anchor_box, deltas, boxes;
  std::array<Decoding<float>, 2> axes;  // x, and then y
};

// The inputs are f32, and are seen here in y's shape, [..., N, M], at each box's first corner. The
// first is [..., N, 4] and the second [..., 4, M], and both are contiguous.
struct Iou {
  Tensor y, first, second;
};

Encode check_encode(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);
Decode check_decode(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);

}  // namespace tilework::boxes
