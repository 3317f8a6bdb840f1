// The sine or cosine of each lane, to about 2 ulp or 1e-8.
#pragma once

#include <cmath>
#include <numbers>

#include "cpu/simd/simd.h"

namespace tilework::TILEWORK_ISA {

template <bool IsCosine>
TILEWORK_INLINE Floats sinusoid(Floats x) {
  // x = n pi + r, where n is whole for the sine and half way between for the cosine.
  constexpr float kRounder = 0x1.8p23f, kShift = IsCosine ? 0.5f : 0;
  const Floats shifted = (x * std::numbers::inv_pi_v<float> + kShift) + kRounder;
  const Floats n = (shifted - kRounder) - kShift;
  // Pi in parts so short that their products with n are exact, while |x| is under kLargest.
  constexpr float kLargest = 4096, kHigh = 0x1.92p1f, kMiddle = 0x1.fb4p-11f;  // NOLINT(*-numbers)
  constexpr auto kLow = static_cast<float>(std::numbers::pi - kHigh - kMiddle);
  Floats r = x;
  TILEWORK_UNROLL
  for (const float part : {kHigh, kMiddle, kLow}) r = multiply_add(n, broadcast(-part), r);
  // Taylor's series, whose next term is under 2^-30.
  const Floats square = r * r;
  Floats sum = broadcast(1.0f / 6227020800.0f);
  TILEWORK_UNROLL
  for (const float factor :
       {-1.0f / 39916800.0f, 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6})
    sum = multiply_add(sum, square, broadcast(factor));
  auto result = as<Floats>(as<Words>(multiply_add(r * square, sum, r)) ^ as<Words>(shifted) << 31);
  if constexpr (!IsCosine) result = x == 0 ? x : result;

  const Ints large = (x > kLargest) | (x < -kLargest);
  if (any(large)) [[unlikely]] {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (large[lane] != 0) result[lane] = IsCosine ? std::cos(x[lane]) : std::sin(x[lane]);
    }
  }
  return result;
}

}  // namespace tilework::TILEWORK_ISA
