// The natural logarithm of each lane, to about 2 ulp, with IEEE's results for special values.
#pragma once

#include <limits>
#include <numbers>

#include "cpu/simd/simd.h"

namespace tilework::TILEWORK_ISA {

// For positive normal x. `exponent` is added to the power of two that x is split into.
TILEWORK_INLINE Floats normal_logarithm(Floats x, Ints exponent) {
  // x = 2^e (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const auto above = as<Ints>(as<Words>(x) - as<uint32_t>(0.70710678f));
  const Floats f = as<Floats>(as<Words>(x) - (as<Words>(above) & 0xff800000)) - 1;
  const Floats e = __builtin_convertvector((above >> 23) + exponent, Floats);
  // ln(1 + f) = f + f^2 p(f), a minimax fit whose relative error is 3e-8.
  const auto line = [f](float slope, float constant) {
    return multiply_add(broadcast(slope), f, broadcast(constant));
  };
  const Floats square = f * f;
  Floats p = line(0.087348409f, -0.143075258f);
  p = multiply_add(p, square, line(0.149179757f, -0.165705085f));
  p = multiply_add(p, square, line(0.199620724f, -0.250017554f));
  p = multiply_add(p, square, line(0.333339512f, -0.499999911f));
  return multiply_add(e, broadcast(std::numbers::ln2_v<float>), multiply_add(p, square, f));
}

TILEWORK_INLINE Floats logarithm(Floats x) {
  using Limits = std::numeric_limits<float>;
  // One signed comparison: adding the smallest normal's bits takes infinity and NaN negative.
  const Ints unusual = as<Ints>(as<Words>(x) + 0x800000) < 0x1000000;
  if (!any(unusual)) [[likely]] {
    return normal_logarithm(x, Ints{});
  }
  const Ints tiny = x < Limits::min();
  Floats result = normal_logarithm(tiny != 0 ? x * 0x1p24f : x, tiny & -24);
  result = x > 0 ? result : broadcast(Limits::quiet_NaN());
  result = x == 0 ? broadcast(-Limits::infinity()) : result;
  return x == Limits::infinity() ? x : result;
}

}  // namespace tilework::TILEWORK_ISA
