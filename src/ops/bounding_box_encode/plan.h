// BoundingBoxEncode on each device.
#pragma once

#include "ops/bounding_box_encode/spec.h"
#include "ops/target.h"

namespace tilework::bounding_box_encode {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

}  // namespace tilework::bounding_box_encode
