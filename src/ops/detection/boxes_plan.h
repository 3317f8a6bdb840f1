// The operators on boxes, on each device.
#pragma once

#include "lower/target.h"
#include "ops/detection/boxes_spec.h"

namespace tilework::boxes {

std::unique_ptr<Plan> plan_on_cpu(const Encode& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Decode& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Iou& problem, const cpu::Machine& machine);

TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Encode& problem, const cuda::Gpu& gpu);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Decode& problem, const cuda::Gpu& gpu);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Iou& problem, const cuda::Gpu& gpu);

}  // namespace tilework::boxes
