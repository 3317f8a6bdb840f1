// The vector kernels of the elementwise table. Their parameters are Coefficients, and `type` is
// that of the first input.
#pragma once

#include "core/data_type.h"
#include "cpu/map_kernel.h"

namespace tilework::elementwise {

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(size_t row, DataType type);)

inline cpu::MapKernel kernel_for(cpu::Isa isa, size_t row, DataType type) {
  return TILEWORK_FOR_ISA(isa, kernel)(row, type);
}

}  // namespace tilework::elementwise
