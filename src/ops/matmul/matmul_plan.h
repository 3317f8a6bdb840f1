// MatMul on each device. With Attributes::packed_b, a plan packs b.
#pragma once

#include "lower/target.h"
#include "ops/matmul/matmul_spec.h"

namespace tilework::matmul {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::matmul
