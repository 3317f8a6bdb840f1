// Conv2D on each device. With Attributes::packed_filter, a plan packs the filter.
#pragma once

#include "lower/target.h"
#include "ops/conv/conv2d_spec.h"

namespace tilework::conv2d {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::conv2d
