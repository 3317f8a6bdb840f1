// An f32 product as three TF32 ones: x w = x.high w.high + x.high w.low + x.low w.high, but for
// about one part in 2^21. The tensor cores ignore the 13 lowest bits of what they are given.
#pragma once

#include "cuda/numbers.cuh"

namespace tilework::conv2d::on_gpu::hopper {

inline constexpr uint32_t kTf32Unit = 1 << 13, kTf32Mask = ~(kTf32Unit - 1);

// A row of 128 bytes has the high halves of 16 inputs, and this far on their low ones.
inline constexpr int kLowHalf = 64;

__device__ inline int high_half_index(int input) { return input + input / 16 * 16; }

// x is its own high half. That of an infinity leaves nothing over.
__device__ inline uint32_t low_half(uint32_t x) {
  const float rest = cuda::as<float>(x) - cuda::as<float>(x & kTf32Mask);
  return fabsf(cuda::as<float>(x)) == INFINITY ? 0 : cuda::as<uint32_t>(rest);
}

struct Halves {
  uint32_t high, low;
};

// Both halves have the weight's sign and neither is zero, so an infinite x stays infinite.
__device__ inline Halves split_weight(uint32_t weight) {
  const uint32_t sign = weight & 1U << 31, size = weight ^ sign;
  if (size == 0 || size >= cuda::as<uint32_t>(INFINITY)) return {weight, weight};
  const uint32_t high = (size - 1) & kTf32Mask;
  const auto low = cuda::as<uint32_t>(cuda::as<float>(size) - cuda::as<float>(high));
  return {sign | std::max(high, +kTf32Unit),
          sign | std::max((low + kTf32Unit / 2) & kTf32Mask, +kTf32Unit)};
}

}  // namespace tilework::conv2d::on_gpu::hopper
