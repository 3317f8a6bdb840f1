// DataFormatDimMap's vector kernels.
#pragma once

#include "cpu/map_kernel.h"

namespace tilework::data_format_dim_map {

// As in Problem.
struct Table {
  int64_t axes;
  uint32_t entries;
};

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(int64_t width);)

}  // namespace tilework::data_format_dim_map
