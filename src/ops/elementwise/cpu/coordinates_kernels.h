// Coordinates1DTo2D's vector kernels.
#pragma once

#include "core/data_type.h"
#include "cpu/map_kernel.h"

namespace tilework::coordinates {

// Exact division by a multiplication, after Granlund and Montgomery. For an unsigned n, with t the
// high half of n * multiplier: n / |W| = (t + ((n - t) >> first_shift)) >> second_shift.
struct Divisor {
  uint64_t bits, multiplier;
  int first_shift, second_shift;
};

TILEWORK_DECLARE_PER_ISA(cpu::MapKernel kernel(DataType type);)

}  // namespace tilework::coordinates
