// Conv2D as an implicit GEMM, which gemm_tiling.h defines.
//
// A block keeps a ring of steps in shared memory: while it multiplies one, the following ones are
// on their way, and one barrier a step suffices. f16 and bf16 go to the tensor cores. f32 goes to
// the CUDA cores, from the same stages into the same registers, and is never TF32.
#pragma once

#include <utility>

#include "ops/conv2d/cuda/gemm_epilogue.cuh"

namespace tilework::conv2d::on_gpu {

// Offsets in shared memory are meant to have 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

// `pixel` and `channel` are the warp's corner in the block's tile.
template <class T, class Shape, Loader Kind>
__device__ void multiply_halves(const std::byte* x, const std::byte* filter, int pixel, int channel,
                                Sums<Shape>& sums) {
  using S = Sums<Shape>;
  const int row = S::lane() % 8, second = S::lane() / 8 % 2, third = S::lane() / 16;
  constexpr bool kPlanar = Kind == Loader::kPlanes;
  // Rows that are 8 apart have the same swizzle, and the swizzle is an exclusive or: every other
  // address follows from these two by constants.
  const int in_filter = staged_offset(channel + 8 * third + row, second);
  const int in_x = kPlanar ? planar_offset<Shape>(8 * third + row, pixel / 8 + second)
                           : staged_offset(pixel + 8 * second + row, third);
  TILEWORK_UNROLL_ALL
  for (int chunk = 0; chunk < kStepChunks; chunk += 2) {
    uint32_t weights[S::kAcross / 2][4];
    TILEWORK_UNROLL_ALL
    for (int j = 0; j < S::kAcross / 2; ++j)
      cuda::load_matrices<false>(weights[j],
                                 filter + (in_filter ^ chunk * kChunkBytes) + 16 * j * kStepBytes);
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < S::kDown; ++i) {
      uint32_t inputs[4];
      cuda::load_matrices<kPlanar>(
          inputs, kPlanar ? x + (in_x ^ 2 * i * kChunkBytes) + planar_offset<Shape>(8 * chunk, 0)
                          : x + (in_x ^ chunk * kChunkBytes) + 16 * i * kStepBytes);
      TILEWORK_UNROLL_ALL
      for (int j = 0; j < S::kAcross; ++j) {
        cuda::multiply_matrices<std::is_same_v<T, cuda::BF16>>(
            sums.pieces[i][j], inputs, weights[j / 2][j % 2 * 2], weights[j / 2][j % 2 * 2 + 1]);
      }
    }
  }
}

template <class Shape>
__device__ void multiply_floats(const std::byte* x, const std::byte* filter, int pixel, int channel,
                                Sums<Shape>& sums) {
  using S = Sums<Shape>;
  using Chunk = cuda::Pack<float>;
  TILEWORK_UNROLL_NONE
  for (int chunk = 0; chunk < kStepChunks; ++chunk) {
    // Rows that are 8 apart have the same swizzle.
    const std::byte* const inputs = x + staged_offset(pixel + S::pixel(0), chunk);
    const std::byte* const first = filter + staged_offset(channel + S::channel(0), chunk);
    Chunk weights[S::kAcross * 2];
    TILEWORK_UNROLL_ALL
    for (int j = 0; j < S::kAcross * 2; ++j)
      weights[j] = cuda::load<Chunk>(first + (j / 2 * 8 + j % 2) * kStepBytes);
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < S::kDown * 2; ++i) {
      const auto input = cuda::load<Chunk>(inputs + i * 8 * kStepBytes);
      TILEWORK_UNROLL_ALL
      for (int n = 0; n < 4 * S::kAcross * 2; ++n) {
        const int term = n / (S::kAcross * 2), j = n % (S::kAcross * 2);
        float& sum = sums.pieces[i / 2][j / 2][i % 2 * 2 + j % 2];
        sum = fmaf(input[term], weights[j][term], sum);
      }
    }
  }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

template <class T, class Shape, Loader Kind>
__global__ void __launch_bounds__(Shape::kThreads, Shape::kResident)
    gemm_kernel(const __grid_constant__ GemmParameters p) {
  using S = Sums<Shape>;
  // A long sum is set aside now and then, in local memory, before its error can build up.
  constexpr int kChainSteps = sizeof(T) == 4 ? 128 : 512;

  const auto across = p.channel_tiles.divide(static_cast<int>(blockIdx.x));
  const auto group = p.groups.divide(across.quotient), down = p.pixel_tiles.divide(group.quotient);
  const Corner corner{int64_t{down.remainder} * Shape::kPixels, group.remainder,
                      across.remainder * Shape::kChannels};
  const int split = down.quotient, first = split * p.split_steps;
  const int steps = std::min(p.split_steps, p.steps - first);

  constexpr int kWarpsDown = Shape::kPixels / Shape::kWarpPixels;
  const int warp = thread_number() / cuda::kWarp;
  const int pixel = warp % kWarpsDown * Shape::kWarpPixels;
  const int channel = warp / kWarpsDown * Shape::kWarpChannels;

  ImageLoader<T, Shape, Kind> image(p, corner);
  const FilterLoader<Shape> filter(p, corner);
  constexpr int kFilterAt = Shape::kPixels * kStepBytes;
  const auto stage = [](int step) {
    return cuda::shared_memory() +
           static_cast<unsigned>(step) % Shape::kStages * Shape::kStageBytes;
  };

  auto* const table = reinterpret_cast<StepChunks*>(stage(0) + Shape::kStages * Shape::kStageBytes);
  const auto locate = [&](int step) {
    const int chunk = thread_number();
    if (chunk < kStepChunks)
      table[step & 1][chunk] = p.terms.locate(p.geometry, (first + step) * kStepChunks + chunk);
  };
  locate(0);
  cuda::await_prior_kernels();

  S sums{};
  float set_aside[S::kCount];
  // The first rounds only fill the ring.
  TILEWORK_UNROLL_NONE
  for (int step = 1 - Shape::kStages; step < steps; ++step) {
    const int ahead = step + Shape::kStages - 1;
    cuda::await_copies<Shape::kStages - 2>();
    __syncthreads();
    if (ahead < steps) {
      filter.fetch(table[ahead & 1], stage(ahead) + kFilterAt);
      image.fetch(p, table[ahead & 1], stage(ahead));
      locate(ahead + 1);
    }
    cuda::commit_copies();
    if (step >= 0) {
      if constexpr (sizeof(T) == 4) {
        multiply_floats(stage(step), stage(step) + kFilterAt, pixel, channel, sums);
      } else {
        multiply_halves<T, Shape, Kind>(stage(step), stage(step) + kFilterAt, pixel, channel, sums);
      }
    }
    if (ahead < steps) image.deposit(stage(ahead));
    if (step > 0 && step % kChainSteps == 0) {
      float* const aside = cuda::opaque(set_aside);
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < S::kCount && step > kChainSteps; ++i) sums[i] += aside[i];
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < S::kCount; ++i) aside[i] = std::exchange(sums[i], 0);
    }
  }
  if (steps > kChainSteps) {
    const float* const aside = cuda::opaque(set_aside);
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < S::kCount; ++i) sums[i] += aside[i];
  }
  __syncthreads();
  if (channel < p.geometry.outputs - corner.channel)
    GemmEpilogue<T, Shape>(p, {corner.pixel + pixel, corner.group, corner.channel + channel}, split)
        .finish(sums);
}

template <class T>
GemmKernel gemm_kernel_for(size_t tile, Loader loader) {
  const auto choose = [&]<class Shape>(Shape) -> GemmKernel {
    if constexpr (sizeof(T) == 2) {
      if (loader == Loader::kPlanes) return gemm_kernel<T, Shape, Loader::kPlanes>;
    }
    if (loader == Loader::kChannels) return gemm_kernel<T, Shape, Loader::kChannels>;
    return gemm_kernel<T, Shape, Loader::kGather>;
  };
  static_assert(kGemmTiles.size() == 5);
  return std::array{choose(GemmShape<0>{}), choose(GemmShape<1>{}), choose(GemmShape<2>{}),
                    choose(GemmShape<3>{}), choose(GemmShape<4>{})}[tile];
}

}  // namespace tilework::conv2d::on_gpu
