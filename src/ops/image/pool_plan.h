// The pools on each device.
#pragma once

#include "lower/target.h"
#include "ops/image/pool_spec.h"

namespace tilework::pool {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::pool
