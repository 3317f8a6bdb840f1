// The Math of core/activations.h, on one value in each thread.
#pragma once

#include <cmath>

#include "core/integer.h"
#include "cuda/numbers.cuh"

namespace tilework::cuda {

struct ScalarMath {
  __device__ static float splat(float value) { return value; }
  __device__ static float fma(float a, float b, float c) { return fmaf(a, b, c); }
  __device__ static float exp(float x) { return expf(x); }
  __device__ static float decay(float x) { return expf(x); }
  __device__ static float tanh(float x) { return tanhf(x); }
  __device__ static float logistic(float x) {
    const float e = expf(x);  // in this form tiny results keep their precision
    return e / (1 + e);
  }
  __device__ static float log(float x) { return logf(x); }
  __device__ static float sqrt(float x) { return sqrtf(x); }
  __device__ static float abs(float x) { return fabsf(x); }
  __device__ static float with_sign(float size, float x) { return copysignf(size, x); }
  __device__ static float at_least(float x, float low) { return maximum(x, low); }
  __device__ static float at_most(float x, float high) { return minimum(x, high); }

  template <class T>
  __device__ static T divide(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return divide_or_zero(a, b);
    } else {
      return a / b;
    }
  }
};

}  // namespace tilework::cuda
