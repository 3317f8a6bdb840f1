#include "ops/conv/cuda/hopper/kernel.cuh"

namespace tilework::conv2d::on_gpu::hopper {

template KernelFunction kernel_for<float>(size_t tile);

}  // namespace tilework::conv2d::on_gpu::hopper
