#include "ops/elementwise/ones_like_plan.h"

#include "core/scalar.h"

namespace tilework::ones_like {

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  return cuda::plan_fill(problem.y, to_bits(problem.y.type, 1), gpu);
}

}  // namespace tilework::ones_like
