// The vector kernels of elementwise arithmetic. Their parameters are a Line.
#pragma once

#include "cpu/map_kernel.h"
#include "ops/arithmetic/spec.h"

namespace tilework::arithmetic {

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(Function function, DataType type);)

}  // namespace tilework::arithmetic
