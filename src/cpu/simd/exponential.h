// e to the power of each lane, to about 2 ulp, with IEEE's results for special values.
#pragma once

#include <numbers>

#include "cpu/simd/simd.h"

namespace tilework::TILEWORK_ISA {

TILEWORK_INLINE Floats exponential(Floats x) {
  // Beyond these bounds the result is already zero or infinite. A NaN passes through them.
  x = at_most(at_least(x, broadcast(-105.0f)), broadcast(89.0f));
  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n, and leaves it in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  constexpr float kLn2High = 355.0f / 512;  // so short that its product with n is exact
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const Floats shifted =
      multiply_add(x, broadcast(std::numbers::log2e_v<float>), broadcast(kRounder));
  const Floats n = shifted - kRounder;
  const Floats r = multiply_add(n, broadcast(-kLn2Low), multiply_add(n, broadcast(-kLn2High), x));
  // Taylor's series, whose next term is under 2^-27.
  Floats sum = broadcast(1.0f / 5040);
  TILEWORK_UNROLL
  for (const float factor : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f})
    sum = multiply_add(sum, r, broadcast(factor));
  // 2^n in two halves, each a normal number.
  const auto whole = as<Ints>(as<Words>(shifted) - as<uint32_t>(kRounder));
  const Ints half = whole >> 1;
  const auto power = [](Ints exponent) { return as<Floats>(as<Words>(exponent + 127) << 23); };
  return sum * power(half) * power(whole - half);
}

}  // namespace tilework::TILEWORK_ISA
