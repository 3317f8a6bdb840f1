// BoundingBoxEncode on each device.
#pragma once

#include <memory>

#include "core/plan.h"
#include "cpu/machine.h"
#include "ops/bounding_box_encode/spec.h"

namespace tilework::bounding_box_encode {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::bounding_box_encode
