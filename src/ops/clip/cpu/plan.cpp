#include "ops/clip/plan.h"

#include "core/scalar.h"
#include "cpu/map.h"
#include "ops/clip/cpu/kernels.h"

namespace tilework::clip {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  const DataType type = problem.src.type;
  if (BitFields(type).is_nan(problem.high))
    return cpu::plan_fill(problem.dst, problem.high, machine);
  return std::make_unique<cpu::MapPlan<Bounds>>(
      "clip", cpu::Map({&problem.dst, &problem.src}, 1, machine),
      TILEWORK_FOR_ISA(machine.isa, kernel)(type), Bounds{problem.low, problem.high});
}

}  // namespace tilework::clip
