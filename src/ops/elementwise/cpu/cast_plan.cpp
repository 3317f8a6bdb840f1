#include "ops/elementwise/cast_plan.h"

#include <variant>

#include "cpu/map.h"
#include "ops/elementwise/cpu/cast_kernels.h"

namespace tilework::cast {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<cpu::MapPlan<std::monostate>>(
      "cast", cpu::Map({&problem.y, &problem.x}, 1, machine),
      TILEWORK_FOR_ISA(machine.isa, kernel)(problem.y.type, problem.x.type), std::monostate());
}

}  // namespace tilework::cast
