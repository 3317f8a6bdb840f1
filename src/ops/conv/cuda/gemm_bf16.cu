#include "ops/conv/cuda/gemm_loaders.cuh"

namespace tilework::conv2d::on_gpu {

template GemmKernel gemm_kernel_for<cuda::BF16>(size_t tile, Loader loader);

}  // namespace tilework::conv2d::on_gpu
