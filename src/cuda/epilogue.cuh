// Applies an epilogue's activation and rounds, for every GPU kernel that has one.
#pragma once

#include "core/epilogue.h"
#include "cuda/math.cuh"
#include "cuda/pack.cuh"

namespace tilework::cuda {

// Of sum(i) for each element i.
template <class T, int Count, class Sum>
__device__ Pack<T, Count> activate(const Activation& activation, const Sum& sum) {
  float values[Count];
  TILEWORK_UNROLL_ALL
  for (int i = 0; i < Count; ++i) values[i] = sum(i);
  if (activation.is_clip()) {
    TILEWORK_UNROLL_ALL
    for (float& value : values)
      value = functions::Clip::of<ScalarMath>(activation.coefficients, value);
  } else {
    // Registers have no addresses, so the values rotate past one copy of the curves' code.
    TILEWORK_UNROLL_NONE
    for (int turn = 0; turn < Count; ++turn) {
      float first = values[0];
      with_type_at<Activations, 1>(activation.function, [&]<class Function>(Function) {
        first = Function::template of<ScalarMath>(activation.coefficients, first);
      });
      TILEWORK_UNROLL_ALL
      for (int i = 1; i < Count; ++i) values[i - 1] = values[i];
      values[Count - 1] = first;
    }
  }
  return Pack<T, Count>::of([&](int i) { return narrow<T>(values[i]); });
}

// For an activation that is a clip, on pairs of 16-bit results. Rounding keeps the order of
// numbers, and so may come first.
template <class T>
class PairClip {
 public:
  __device__ explicit PairClip(const Activation& clip)
      : low_(round_pair<kIsBf16>(clip.coefficients.alpha, clip.coefficients.alpha)),
        high_(round_pair<kIsBf16>(clip.coefficients.beta, clip.coefficients.beta)) {}

  __device__ uint32_t operator()(float first, float second) const {
    return clamp_pair<kIsBf16>(round_pair<kIsBf16>(first, second), low_, high_);
  }

 private:
  static constexpr bool kIsBf16 = std::is_same_v<T, BF16>;

  uint32_t low_, high_;
};

}  // namespace tilework::cuda
