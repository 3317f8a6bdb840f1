#include "ops/matmul/matmul_plan.h"

#include "cuda/gemm/matrices.h"

namespace tilework::matmul {

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  return cuda::gemm::plan_matrices(problem.product, problem.batch, problem.b_matrices,
                                   problem.describe_b(), gpu);
}

}  // namespace tilework::matmul
