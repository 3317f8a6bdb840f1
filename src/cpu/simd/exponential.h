// e to the power of each lane, to about 2 ulp, with IEEE's results for special values.
#pragma once

#include <numbers>

#include "cpu/simd/simd.h"

namespace tilework::TILEWORK_ISA {

// e^x = 2^n (1 + r + r^2 q), where x = n ln 2 + r.
struct ReducedPower {
  TILEWORK_INLINE explicit ReducedPower(Floats x)
      : n{multiply_add(x, broadcast(std::numbers::log2e_v<float>), broadcast(Power::kRounder))},
        r(remainder(x, n.value())),
        q(broadcast(1.3882522e-3f)) {
    // A minimax fit, whose error is 1.3e-8 of e^r - 1.
    TILEWORK_UNROLL
    for (const float factor : {8.36654e-3f, 4.16672e-2f, 0.16666543f, 0.49999997f})
      q = multiply_add(q, r, broadcast(factor));
  }

  TILEWORK_INLINE static Floats remainder(Floats x, Floats n) {
    return multiply_add(n, broadcast(-kLn2Low), multiply_add(n, broadcast(-kLn2High), x));
  }

  template <bool IsNormal>
  TILEWORK_INLINE Floats value() const {
    const Floats one = broadcast(1.0f);
    return scale<IsNormal>(multiply_add(multiply_add(q, r, one), r, one), n);
  }

  static constexpr float kLn2High = 355.0f / 512;  // so short that its product with n is exact
  static constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

  Power n;
  Floats r, q;
};

// For x up to 89, or NaN. Below the bound the result is already zero.
TILEWORK_INLINE Floats capped_exponential(Floats x) {
  return ReducedPower(at_least(x, broadcast(-105.0f))).value<false>();
}

TILEWORK_INLINE Floats exponential(Floats x) {
  return capped_exponential(at_most(x, broadcast(89.0f)));
}

// tanh(r / Divisor), of up to ln 2 / 4. A minimax fit, whose relative error is 6e-8.
template <int Divisor>
TILEWORK_INLINE Floats small_tangent(Floats r) {
  constexpr float kFirst = 1.0f / Divisor, kSquare = kFirst * kFirst;
  const Floats square = r * r;
  const Floats series = multiply_add(square, broadcast(0.13110388f * kFirst * kSquare * kSquare),
                                     broadcast(-0.33331269f * kFirst * kSquare));
  return r * multiply_add(square, series, broadcast(kFirst));
}

// 1 / (1 + e^-x), for x from -105 to 20, or NaN. With t = tanh(r / 2), e^r is (1 + t) / (1 - t),
// and its division merges with the logistic's. Both sides are scaled so that 2^n stays normal.
TILEWORK_INLINE Floats logistic(Floats x) {
  constexpr float kScale = 0x1p64f, kRounder = Power::kRounder + 127 + 64;
  const Floats shifted =
      multiply_add(x, broadcast(std::numbers::log2e_v<float>), broadcast(kRounder));
  const Floats t = small_tangent<2>(ReducedPower::remainder(x, shifted - kRounder));
  const auto power = as<Floats>(as<Words>(shifted) << 23);
  const Floats above = multiply_add(power, t, power);
  return above / (above + multiply_add(t, broadcast(-kScale), broadcast(kScale)));
}

// With x = n ln 2 / 2 + r, the first term's tanh is (2^n - 1) / (2^n + 1). The addition theorem
// joins it with r's in one division.
TILEWORK_INLINE Floats hyperbolic_tangent(Floats x) {
  constexpr float kRounder = Power::kRounder + 127;  // leaves 2^n's exponent in the low bits
  x = at_most(at_least(x, broadcast(-10.0f)), broadcast(10.0f));
  const Floats shifted =
      multiply_add(x, broadcast(2 * std::numbers::log2e_v<float>), broadcast(kRounder));
  const Floats r = multiply_add(shifted - kRounder, broadcast(-std::numbers::ln2_v<float> / 2), x);
  const Floats t = small_tangent<1>(r);
  const auto power = as<Floats>(as<Words>(shifted) << 23);
  const Floats more = power + 1, less = -(1 - power);  // in this form tanh(-0) is -0
  return multiply_add(more, t, less) / multiply_add(less, t, more);
}

// For x up to 87, or NaN. Results under 2^-100 are zero: subnormal numbers, there or in
// products with them, cost some processors a hundred cycles each.
TILEWORK_INLINE Floats decay(Floats x) {
  constexpr float kLeast = -69.5f;
  const Floats e = ReducedPower(at_least(x, broadcast(kLeast))).value<true>();
  return x < kLeast ? Floats{} : e;
}

}  // namespace tilework::TILEWORK_ISA
