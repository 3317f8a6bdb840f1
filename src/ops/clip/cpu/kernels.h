// Clip's vector kernels.
#pragma once

#include "core/data_type.h"
#include "cpu/map_kernel.h"

namespace tilework::clip {

struct Bounds {
  uint64_t low, high;  // bits of the tensor's type
};

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(DataType type);)

}  // namespace tilework::clip
