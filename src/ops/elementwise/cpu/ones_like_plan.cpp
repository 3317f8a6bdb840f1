#include "ops/elementwise/ones_like_plan.h"

#include "core/scalar.h"
#include "cpu/map.h"

namespace tilework::ones_like {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return cpu::plan_fill(problem.y, to_bits(problem.y.type, 1), machine);
}

}  // namespace tilework::ones_like
