// What follows the sum in a matrix product or a convolution:
//
//   y = activation(scale * sum + bias + residual)
//
// It is computed in f32 and rounded once. The bias and the residual are operands of the call.
// cpu/simd/epilogue.h and cuda/epilogue.cuh apply the activation.
#pragma once

#include <array>
#include <limits>

#include "core/activations.h"
#include "core/type_list.h"

namespace tilework {

// One of Activations. The default changes nothing.
struct Activation {
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  uint32_t function = 0;  // its position in Activations
  Coefficients coefficients{-kInfinity, kInfinity};

  static constexpr Activation clip(float low, float high = kInfinity) { return {0, {low, high}}; }

  // A clip is two instructions, which kernels keep in line. Any other function is called a curve.
  TILEWORK_HOST_DEVICE bool is_clip() const { return function == 0; }
  bool is_identity() const { return *this == Activation{}; }
  bool operator==(const Activation&) const = default;
};
static_assert(kPositionIn<functions::Clip, Activations> == 0);

inline constexpr auto kActivationNames = std::apply(
    [](auto... function) { return std::array{decltype(function)::kName...}; }, Activations{});

struct Epilogue {
  float scale = 1;
  Activation activation;
};

// The function at that position, which is not Clip. Only LeakyRelu has a slope.
Activation curve(size_t function, double slope);

// Refuses coefficients that are NaN.
void check_activation(const Activation& activation);

}  // namespace tilework
