// The vector kernels of Cast. They have no parameters.
#pragma once

#include "core/data_type.h"
#include "cpu/map_kernel.h"

namespace tilework::cast {

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(DataType to, DataType from);)

}  // namespace tilework::cast
