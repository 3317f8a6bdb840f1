// How much room a state keeps for a cache that grows along one axis.
#pragma once

#include <bit>

#include "core/tensor.h"

namespace tilework {

inline constexpr int64_t kCachePage = 128;  // positions

// It depends on the length alone, so that a program knows a cache's strides from its shape.
constexpr int64_t cache_capacity(int64_t length) {
  const auto half = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length)) / 2);
  return round_up(std::max<int64_t>(length, 1), std::max(half, kCachePage));
}

// The first shape[axis] positions of a contiguous tensor that has `capacity` of them.
inline Tensor within_capacity(DataType type, const Shape& shape, int axis, int64_t capacity) {
  Shape whole = shape;
  whole[axis] = capacity;
  return Tensor::make("a cache", type, shape, Tensor::make("a cache", type, whole).strides);
}

}  // namespace tilework
