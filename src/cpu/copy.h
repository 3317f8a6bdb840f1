// Copies a matrix of elements of one width between any two layouts.
#pragma once

#include <cstddef>

#include "cpu/dispatch.h"

namespace tilework::cpu {

// Strides count bytes.
template <class Byte>
struct Matrix {
  Byte* data;
  int64_t row_stride, column_stride;
};

using CopyKernel = void (*)(Matrix<std::byte> to, Matrix<const std::byte> from, int64_t rows,
                            int64_t columns);

TILEWORK_DECLARE_PER_ISA(CopyKernel copy_kernel(int64_t width);)

inline CopyKernel copy_kernel(Isa isa, int64_t width) {
  return TILEWORK_FOR_ISA(isa, copy_kernel)(width);
}

}  // namespace tilework::cpu
