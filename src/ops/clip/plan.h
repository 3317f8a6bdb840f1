// Clip on each device.
#pragma once

#include <memory>

#include "core/plan.h"
#include "cpu/machine.h"
#include "ops/clip/spec.h"

namespace tilework::clip {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

// Each run takes min and max, or null, after src.
std::unique_ptr<Plan> plan_with_bounds_as_inputs(const Problem& problem,
                                                 const cpu::Machine& machine);

}  // namespace tilework::clip
