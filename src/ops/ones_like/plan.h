// OnesLike on each device.
#pragma once

#include <memory>

#include "core/plan.h"
#include "cpu/machine.h"
#include "ops/ones_like/spec.h"

namespace tilework::ones_like {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::ones_like
