// Where on each device.
#pragma once

#include "lower/target.h"
#include "ops/elementwise/where_spec.h"

namespace tilework::where {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::where
