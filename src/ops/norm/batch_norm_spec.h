// BatchNormalization for inference: an affine map of each channel.
#pragma once

#include <cmath>

#include "core/portable.h"
#include "core/tensor.h"

namespace tilework::batch_norm {

enum Input : uint8_t { kX, kScale, kBias, kMean, kVariance };

// y = x * factor + shift
struct Affine {
  TILEWORK_HOST_DEVICE Affine(double scale, double bias, double mean, double variance,
                              double epsilon)
      : factor(scale / std::sqrt(variance + epsilon)), shift(bias - mean * factor) {}

  double factor, shift;
};

// From the four statistics, in the order of Input, to each channel's factor and shift, in f32.
struct Problem {
  std::array<Tensor, 4> statistics;
  double epsilon;
  std::optional<Tensor> offset;  // on a CPU, a fifth input: what is added to x first
};

}  // namespace tilework::batch_norm
