// The reductions on each device.
#pragma once

#include <memory>

#include "core/plan.h"
#include "cpu/machine.h"
#include "ops/reduce/spec.h"

namespace tilework::reduce {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::reduce
