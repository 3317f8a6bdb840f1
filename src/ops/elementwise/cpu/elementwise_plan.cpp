#include "ops/elementwise/elementwise_plan.h"

#include "cpu/map.h"
#include "ops/elementwise/cpu/elementwise_kernels.h"

namespace tilework::elementwise {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<cpu::MapPlan<Coefficients>>(
      "elementwise", cpu::Map(problem.operands(), 1, machine),
      kernel_for(machine.isa, problem.row, problem.inputs[0].type), problem.coefficients);
}

}  // namespace tilework::elementwise
