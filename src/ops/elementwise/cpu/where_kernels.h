// Where's vector kernels.
#pragma once

#include "cpu/map_kernel.h"

namespace tilework::where {

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(int64_t width);)

}  // namespace tilework::where
