#include "ops/arithmetic/plan.h"

#include "cpu/map.h"
#include "ops/arithmetic/cpu/kernels.h"

namespace tilework::arithmetic {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<cpu::MapPlan<Line>>(
      "arithmetic", cpu::Map(problem.operands(), 1, machine),
      TILEWORK_FOR_ISA(machine.isa, kernel)(problem.function, problem.y.type), problem.line);
}

}  // namespace tilework::arithmetic
