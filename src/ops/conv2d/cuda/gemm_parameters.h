// What the implicit GEMM's kernels are launched with.
#pragma once

#include "ops/conv2d/cuda/gemm_tiling.h"

namespace tilework::conv2d::on_gpu {

struct GemmParameters {
  struct Pixel {
    int64_t sample;
    uint32_t row, column;
  };

  Geometry geometry;
  Terms terms;
  Pointers data;
  int64_t pixels, channels;  // of y
  int steps, splits, split_steps;
  cuda::Divisor<int32_t> channel_tiles, groups, pixel_tiles;  // blocks, the fastest first
  cuda::Divisor<int64_t> rows, columns;

  bool along_channels;  // y is written with lanes along its channels, or else its pixels
  bool packs;           // and, like the residual, 16 bytes at a time

  // With splits, f32 [split][pixel][channel] or [split][channel][pixel], as y is written.
  float* parts;
  cuda::Divisor<int64_t> part_row;

  TILEWORK_HOST_DEVICE Pixel locate(int64_t pixel) const {
    const auto across = columns.divide(pixel), down = rows.divide(across.quotient);
    return {down.quotient, static_cast<uint32_t>(down.remainder),
            static_cast<uint32_t>(across.remainder)};
  }
};

using GemmKernel = void (*)(GemmParameters);

// In a file for each type, to share out the compiling and the loading.
template <class T>
GemmKernel gemm_kernel_for(size_t tile, Loader loader);

}  // namespace tilework::conv2d::on_gpu
