// Coordinates1DTo2D on each device.
#pragma once

#include <memory>

#include "core/plan.h"
#include "cpu/machine.h"
#include "ops/coordinates/spec.h"

namespace tilework::coordinates {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::coordinates
