// Clip's vector kernels.
#pragma once

#include "cpu/map_kernel.h"
#include "ops/elementwise/clip_spec.h"

namespace tilework::clip {

// Its parameters are Bounds.
TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(DataType type);)

}  // namespace tilework::clip
