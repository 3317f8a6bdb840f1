#include "ops/conv/cuda/hopper/kernel.cuh"

namespace tilework::conv2d::on_gpu::hopper {

template KernelFunction kernel_for<cuda::BF16>(size_t tile);

}  // namespace tilework::conv2d::on_gpu::hopper
