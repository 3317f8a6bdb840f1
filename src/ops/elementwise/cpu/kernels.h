// The vector kernels of the elementwise table. Their parameters are Coefficients.
#pragma once

#include "core/data_type.h"
#include "cpu/map_kernel.h"

namespace tilework::elementwise {

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(size_t row, DataType type);)

}  // namespace tilework::elementwise
