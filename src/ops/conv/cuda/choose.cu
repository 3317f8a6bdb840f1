// Gives a layer to the first algorithm that takes it.
#include "ops/conv/cuda/algorithm.cuh"

namespace tilework::conv2d {

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  for (const auto plan : {on_gpu::plan_wgmma, on_gpu::plan_direct}) {
    if (auto taken = plan(problem, gpu)) return taken;
  }
  return on_gpu::plan_gemm(problem, gpu);
}

}  // namespace tilework::conv2d
