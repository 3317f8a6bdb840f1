// What DataFormatDimMap means on every device.
#pragma once

#include "core/prototype.h"

namespace tilework::data_format_dim_map {

extern const Prototype kPrototype;

struct Attributes {
  std::string_view src_format = "NHWC";
  std::string_view dst_format = "NCHW";
};

struct Problem {
  Tensor x, y;
  int64_t axes;    // x must lie in [-axes, axes)
  uint32_t table;  // y is the three bits from bit 3 * (x + axes)
};

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);

}  // namespace tilework::data_format_dim_map
