// The rotation of one token's heads.
#pragma once

#include <cstddef>

#include "core/data_type.h"
#include "cpu/dispatch.h"

namespace tilework::rope {

// Strides count bytes.
struct Token {
  std::byte* t;
  const std::byte *sin, *cos;
  int64_t heads, size;
  int64_t head_stride, stride, sin_stride, cos_stride;
};

using Kernel = void (*)(const Token&);

TILEWORK_DECLARE_PER_ISA(Kernel kernel(DataType type);)

}  // namespace tilework::rope
