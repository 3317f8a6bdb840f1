// Conv2D on Hopper's tensor cores, as product.h defines it.
//
// A block stays on its multiprocessor and takes tile after tile. Its loaders keep two rings full,
// one of x and one of the filter, and its two consumers multiply straight from them. Channels are
// the rows of the product and positions its columns: a product 128 wide then reads shared memory
// at under its rate, even where a layer has only 64 output channels.
#pragma once

#include "ops/conv/cuda/hopper/epilogue.cuh"
#include "ops/conv/cuda/hopper/loaders.cuh"

namespace tilework::conv2d::on_gpu::hopper {

// Descriptors count in units of 16 bytes.
inline constexpr int kRowUnits = cuda::kRowBytes / 16;

// One batch of products, `Depth` times 32 bytes deep.
template <class T, bool Planar, int Depth, int Bands, int Count>
__device__ void multiply_batch(float (&sums)[Bands][Count], uint32_t filter, uint32_t x,
                               uint32_t keeps) {
  // ptxas allows no instruction more registers than the kernel starts with: 128 positions' worth.
  constexpr int kPart = Count < 64 ? Count : 64, kLow = kLowHalf / 16;
  cuda::begin_products();
  TILEWORK_UNROLL_ALL
  for (int k = 0; k < Depth; ++k, keeps = 1, filter += 2, x += Planar ? 16 * kRowUnits : 2) {
    TILEWORK_UNROLL_ALL
    for (int first = 0; first < Bands * Count; first += kPart) {
      float* const part = &sums[first / Count][first % Count];
      const uint32_t a = filter + first / Count * kBandChannels * kRowUnits;
      const uint32_t b = x + first % Count * 2 * kRowUnits;
      if constexpr (sizeof(T) == 4) {
        cuda::multiply_tiles<T, false, kPart>(part, a + kLow, b, keeps);
        cuda::multiply_tiles<T, false, kPart>(part, a, b + kLow, 1);
        cuda::multiply_tiles<T, false, kPart>(part, a, b, 1);
      } else {
        cuda::multiply_tiles<T, Planar, kPart>(part, a, b, keeps);
      }
    }
  }
  cuda::commit_products();
}

template <class T, bool Planar, int Depth = 8 / sizeof(T), class Sums>
__device__ void multiply_step(Sums& sums, uint32_t filter, uint32_t x, int depth, uint32_t keeps) {
  if (Depth == 1 || depth == Depth) return multiply_batch<T, Planar, Depth>(sums, filter, x, keeps);
  if constexpr (Depth > 1) multiply_step<T, Planar, Depth - 1>(sums, filter, x, depth, keeps);
}

template <class T, int Bands, int Positions>
class Consumer {
 public:
  using Sums = float[Bands][Positions / 2];

  __device__ Consumer(const Parameters& p, int number)
      : p_(p),
        number_(number),
        filters_(filter_ring(p.tiling.shared)),
        images_(image_ring(p.tiling.shared)) {}

  __device__ void run() {
    p_.for_each_tile([&](const Corner& corner) {
      Epilogue<T, Bands, Positions> epilogue(
          p_, number_, {corner.position + position(), corner.group, corner.channel + channel()});
      Sums sums;
      if constexpr (sizeof(T) == 4) {
        Sums totals{};
        for (bool ended = false; !ended;) {
          ended = multiply_chain<false>(sums);
          TILEWORK_UNROLL_ALL
          for (int i = 0; i < Positions / 2; ++i) totals[0][i] += sums[0][i];
        }
        epilogue.finish(totals);
      } else {
        p_.tiling.loader == Loader::kPlanes ? multiply_chain<true>(sums)
                                            : multiply_chain<false>(sums);
        epilogue.finish(sums);
      }
    });
  }

 private:
  // The consumer's corner in the block's tile.
  __device__ int channel() const { return p_.tiling.stacked ? number_ * Bands * kBandChannels : 0; }
  __device__ int position() const { return p_.tiling.stacked ? 0 : number_ * Positions; }

  // A step's stages are released once the next step's products are under way. Returns whether the
  // chain ended the tile.
  template <bool Planar>
  __device__ bool multiply_chain(Sums& sums) {
    const SharedLayout& s = p_.tiling.shared;
    const int in_image = Planar ? position() / 64 * cuda::kPanelBytes + position() % 64 * 2
                                : position() * cuda::kRowBytes;
    const uint32_t filter = cuda::matrix_at(shared_at(channel() * cuda::kRowBytes));
    const uint32_t image = cuda::matrix_at(shared_at(s.image + in_image));
    // Lane 0 holds the barrier to release the filter's stage with, and lane 1 that of x.
    const int lane = cuda::thread_number() % cuda::kWarp;
    uint32_t held = 0, keeps = 0;
    Step step;
    do {
      filters_.await_filled();
      step = cuda::as<Step>(__shfl_sync(
          ~0U, cuda::load<uint32_t>(cuda::shared_memory() + (s.steps + filters_.stage() * 4)), 0));
      if (step.shift == 0) images_.await_filled();
      if constexpr (Planar) cuda::fence_async_proxy();
      multiply_step<T, Planar>(
          sums, filter + filters_.stage() * (s.filter_stage_bytes >> 4),
          image + images_.stage() * (s.image_stage_bytes >> 4) + step.shift * kRowUnits, step.depth,
          keeps);
      keeps = 1;
      cuda::await_products<1>();
      if (held != 0) cuda::arrive(held);
      const bool ends_stage = (step.ends & Step::kStage) != 0;
      held = lane == 0 ? filters_.emptied() : lane == 1 && ends_stage ? images_.emptied() : 0;
      filters_.advance();
      if (ends_stage) images_.advance();
    } while ((step.ends & Step::kChain) == 0);
    cuda::await_products<0>();
    if (held != 0) cuda::arrive(held);
    TILEWORK_UNROLL_ALL
    for (auto& band : sums) cuda::pin(band);
    return (step.ends & Step::kTile) != 0;
  }

  const Parameters& p_;
  int number_;
  cuda::Ring filters_, images_;
};

template <class T, int Bands, int Positions>
__global__ void __launch_bounds__(kThreads, 1) wgmma_kernel(const __grid_constant__ Parameters p) {
  constexpr int kConsumerWarps = kConsumers * kWarpgroup / cuda::kWarp;
  constexpr bool kFillsRegisters = sizeof(T) * Bands * Positions >= 512;
  const int thread = cuda::thread_number(), warp = __shfl_sync(~0U, thread / cuda::kWarp, 0);
  if (warp == 0) {
    const int stage = thread;
    filter_ring(p.tiling.shared).init(stage, 1, kConsumerWarps);
    image_ring(p.tiling.shared).init(stage, uses_tma<T>(p) ? 1 : kImageWarps, kConsumerWarps);
    cuda::fence_async_proxy();
  }
  if (thread == cuda::kWarp) {
    cuda::prefetch_map(p.filter_map);
    if (uses_tma<T>(p)) cuda::prefetch_map(p.image_map);
  }
  list_terms(p);
  __syncthreads();
  cuda::await_prior_kernels();

  if (warp < kConsumerWarps) {
    if constexpr (kFillsRegisters) cuda::raise_register_limit<168>();
    Consumer<T, Bands, Positions>(p, warp / 4).run();
  } else {
    if constexpr (kFillsRegisters) cuda::lower_register_limit<88>();
    if (warp < kConsumerWarps + kImageWarps) {
      load_image<T>(p, warp - kConsumerWarps);
    } else if (thread % cuda::kWarp == 0) {
      load_filter<T>(p);
    }
  }
}

template <class T, size_t Index = 0>
KernelFunction find_kernel(size_t tile) {
  if constexpr (Index == kTiles.size() || (sizeof(T) == 4 && kTiles[Index].sums() > 64)) {
    return nullptr;
  } else {
    return tile == Index ? wgmma_kernel<T, kTiles[Index].bands, kTiles[Index].positions>
                         : find_kernel<T, Index + 1>(tile);
  }
}

template <class T>
KernelFunction kernel_for(size_t tile) {
  return find_kernel<T>(tile);
}

}  // namespace tilework::conv2d::on_gpu::hopper
