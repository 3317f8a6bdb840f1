// BatchNormalization for inference: an affine map of each channel.
#pragma once

#include <cmath>
#include <cstdint>

namespace tilework::batch_norm {

enum Input : uint8_t { kX, kScale, kBias, kMean, kVariance };

// y = x * factor + shift
struct Affine {
  Affine(double scale, double bias, double mean, double variance, double epsilon)
      : factor(scale / std::sqrt(variance + epsilon)), shift(bias - mean * factor) {}

  double factor, shift;
};

}  // namespace tilework::batch_norm
