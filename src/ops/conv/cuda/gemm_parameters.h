// What the implicit GEMM's kernels are launched with.
#pragma once

#include "cuda/gemm/launch.h"
#include "ops/conv/cuda/gemm_tiling.h"

namespace tilework::conv2d::on_gpu {

struct GemmParameters : gemm::Launch {
  struct Pixel {
    int64_t sample;
    uint32_t row, column;
  };

  Geometry geometry;
  Terms terms;
  cuda::Divisor<int64_t> height, width;  // of y
  const std::byte *x = nullptr, *filter = nullptr;

  TILEWORK_HOST_DEVICE Pixel locate(int64_t pixel) const {
    const auto across = width.divide(pixel), down = height.divide(across.quotient);
    return {down.quotient, static_cast<uint32_t>(down.remainder),
            static_cast<uint32_t>(across.remainder)};
  }

  TILEWORK_HOST_DEVICE gemm::RowOffsets locate_row(int group, int64_t pixel) const {
    const Pixel at = locate(pixel);
    const int64_t channel = int64_t{group} * geometry.outputs;
    return {geometry.y.offset(at.sample, channel, at.row, at.column),
            geometry.residual.offset(at.sample, channel, at.row, at.column)};
  }
};

using GemmKernel = void (*)(GemmParameters);

// In a file for each type, to share out the compiling and the loading.
template <class T>
GemmKernel gemm_kernel_for(size_t tile, Loader loader);

}  // namespace tilework::conv2d::on_gpu
