// Applies an epilogue's activation to sums in registers, for every CPU kernel that has one.
//
// A curve has too many instructions and constants to be unrolled into each register tile, so its
// sums pass through the stack to one loop.
#pragma once

#include "core/epilogue.h"
#include "cpu/simd/math.h"

namespace tilework::TILEWORK_ISA {

// In cpu/kernels/curves.cpp.
void apply_curve(const Activation& activation, Floats* values, int64_t count);

// For a kernel that has asked is_clip() outside its loop.
template <bool IsClip, size_t Count>
TILEWORK_INLINE void activate(Floats (&sums)[Count], const Activation& activation) {
  if constexpr (IsClip) {
    const Coefficients bounds = activation.coefficients;
    TILEWORK_UNROLL
    for (Floats& sum : sums) sum = functions::Clip::of<VectorMath>(bounds, sum);
  } else {
    // Taking the address of `sums` would keep them in memory through the caller's main loop.
    Floats spilled[Count];
    TILEWORK_UNROLL
    for (size_t i = 0; i < Count; ++i) spilled[i] = sums[i];
    apply_curve(activation, spilled, Count);
    TILEWORK_UNROLL
    for (size_t i = 0; i < Count; ++i) sums[i] = spilled[i];
  }
}

// Null stands for none.
template <size_t Count>
TILEWORK_INLINE void activate(Floats (&sums)[Count], const Activation* activation) {
  if (activation == nullptr) return;
  if (activation->is_clip()) [[likely]] {
    activate<true>(sums, *activation);
  } else {
    activate<false>(sums, *activation);
  }
}

}  // namespace tilework::TILEWORK_ISA
