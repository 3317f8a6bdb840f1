// The pools' vector kernels.
#pragma once

#include "core/plan.h"
#include "cpu/dispatch.h"
#include "ops/image/pool_spec.h"

namespace tilework::pool {

// Computes some lines of y.
using Kernel = void (*)(const Problem& problem, const Call& call, Range lines);

// Of the input columns that a planar kernel holds at once.
inline constexpr int64_t kStripColumns = 2048;

// A line is a row of pixels for the first, and a row of one channel for the second. That one needs
// adjacent columns, floats, no indices, and a window and a stride of at most half a strip.
TILEWORK_DECLARE_PER_ISA(Kernel pixel_kernel(const Problem& problem);
                         Kernel planar_kernel(const Problem& problem);)

}  // namespace tilework::pool
