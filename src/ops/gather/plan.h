// Gather on each device.
#pragma once

#include <memory>

#include "core/plan.h"
#include "cpu/machine.h"
#include "ops/gather/spec.h"

namespace tilework::gather {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::gather
