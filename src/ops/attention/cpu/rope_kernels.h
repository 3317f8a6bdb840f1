// The rotation of one token's heads.
#pragma once

#include <cstddef>

#include "core/data_type.h"
#include "cpu/dispatch.h"

namespace tilework::rope {

// The heads of one token. Strides count bytes.
struct Rows {
  const std::byte* data;
  int64_t head_stride, stride;
};

struct Token {
  Rows y, x, cos, sin;  // the tables have one row for all heads
  int64_t heads, size;
};

using Kernel = void (*)(const Token&);

TILEWORK_DECLARE_PER_ISA(Kernel kernel(DataType type, bool interleaved);)

inline Kernel kernel_for(cpu::Isa isa, DataType type, bool interleaved) {
  return TILEWORK_FOR_ISA(isa, kernel)(type, interleaved);
}

}  // namespace tilework::rope
