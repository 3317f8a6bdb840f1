// Chooses a layer's algorithm from the filter's shape alone, and with it the packed form.
#include "ops/conv2d/cuda/algorithm.cuh"

namespace tilework::conv2d {

std::unique_ptr<Conv2DPlan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  std::unique_ptr<Conv2DPlan> direct = on_gpu::plan_direct(problem, gpu);
  return direct ? std::move(direct) : on_gpu::plan_gemm(problem, gpu);
}

}  // namespace tilework::conv2d
