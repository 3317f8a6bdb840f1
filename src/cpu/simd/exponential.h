// e to the power of each lane, to about 2 ulp, with IEEE's results for special values.
#pragma once

#include <numbers>

#include "cpu/simd/simd.h"

namespace tilework::TILEWORK_ISA {

template <bool IsNormal>
TILEWORK_INLINE Floats bounded_exponential(Floats x) {
  // x = n ln 2 + r
  constexpr float kLn2High = 355.0f / 512;  // so short that its product with n is exact
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const Power power{
      multiply_add(x, broadcast(std::numbers::log2e_v<float>), broadcast(Power::kRounder))};
  const Floats n = power.value();
  const Floats r = multiply_add(n, broadcast(-kLn2Low), multiply_add(n, broadcast(-kLn2High), x));
  // Taylor's series, whose next term is under 2^-27.
  Floats sum = broadcast(1.0f / 5040);
  TILEWORK_UNROLL
  for (const float factor : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f})
    sum = multiply_add(sum, r, broadcast(factor));
  return scale<IsNormal>(sum, power);
}

TILEWORK_INLINE Floats exponential(Floats x) {
  // Beyond these bounds the result is already zero or infinite. A NaN passes through them.
  return bounded_exponential<false>(at_most(at_least(x, broadcast(-105.0f)), broadcast(89.0f)));
}

// For x <= 0, as in a softmax. Results under 2^-100 are zero: subnormal numbers, there or in
// products with them, cost some processors a hundred cycles each.
TILEWORK_INLINE Floats decay(Floats x) {
  constexpr float kLeast = -69.5f;
  const Floats e = bounded_exponential<true>(at_least(x, broadcast(kLeast)));
  return x < kLeast ? Floats{} : e;
}

}  // namespace tilework::TILEWORK_ISA
