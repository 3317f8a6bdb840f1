// DataFormatDimMap on each device.
#pragma once

#include <memory>

#include "core/plan.h"
#include "cpu/machine.h"
#include "ops/data_format_dim_map/spec.h"

namespace tilework::data_format_dim_map {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::data_format_dim_map
