// The pools' vector kernels. Each computes one row of one sample's output.
#pragma once

#include "core/plan.h"
#include "cpu/dispatch.h"
#include "ops/pool/spec.h"

namespace tilework::pool {

using RowKernel = void (*)(const Problem& problem, const Call& call, int64_t sample, int64_t row);

TILEWORK_DECLARE_PER_ISA(RowKernel kernel(const Problem& problem);)

}  // namespace tilework::pool
