// OnesLike on each device.
#pragma once

#include "ops/ones_like/spec.h"
#include "ops/target.h"

namespace tilework::ones_like {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::ones_like
