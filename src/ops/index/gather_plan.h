// Gather on each device.
#pragma once

#include "lower/target.h"
#include "ops/index/gather_spec.h"

namespace tilework::gather {

// Rows of a constant float matrix, read from the form in which MatMul packs its transpose. The
// plan's first input is that transpose, so a graph packs one form for both.
struct PackedRows {
  Tensor transposed_table, indices, dst;
};

std::unique_ptr<Plan> plan_on_cpu(const PackedRows& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::gather
