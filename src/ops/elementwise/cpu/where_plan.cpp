#include "ops/elementwise/where_plan.h"

#include "cpu/map.h"
#include "ops/elementwise/cpu/where_kernels.h"

namespace tilework::where {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<cpu::MapPlan<std::nullptr_t>>(
      "select", cpu::Map({&problem.dst, &problem.x, &problem.y, &problem.condition}, 1, machine),
      TILEWORK_FOR_ISA(machine.isa, kernel)(size_of(problem.x.type)), nullptr);
}

}  // namespace tilework::where
