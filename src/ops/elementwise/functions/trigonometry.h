// The tangent, and the inverse and hyperbolic functions. table.h states the form of a function.
#pragma once

#include <numbers>

#include "ops/elementwise/functions/transcendental.h"

namespace tilework::functions {

struct Tan {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::sin(x) / Math::cos(x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::tan(x); }
};

struct Atan {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    // A minimax fit up to 1. Beyond that, the angle is measured from the other axis.
    const V size = Math::abs(x), near = size > 1 ? 1 / size : size, square = near * near;
    const V angle =
        Math::fma(near * square,
                  polynomial<Math>(square, 0.002920646f, -0.016367743f, 0.043211564f, -0.075521894f,
                                   0.106659934f, -0.14211053f, 0.19993773f, -0.33333153f),
                  near);
    return Math::with_sign(size > 1 ? std::numbers::pi_v<float> / 2 - angle : angle, x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::atan(x); }
};

struct Asin {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return Atan::of<Math>(c, x / Math::sqrt((1 - x) * (1 + x)));
  }
  static double each(Coefficients /*unused*/, double x) { return std::asin(x); }
};

struct Acos {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return 2 * Atan::of<Math>(c, Math::sqrt((1 - x) / (1 + x)));
  }
  static double each(Coefficients /*unused*/, double x) { return std::acos(x); }
};

struct Cosh {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    // The result is still finite where e^x is not.
    constexpr float kHalfOfExp16 = 4443055.26f;
    const V size = Math::abs(x), e = Math::exp(size > 32 ? size - 16 : size);
    return size > 32 ? e * kHalfOfExp16 : 0.5f * e + 0.5f / e;
  }
  static double each(Coefficients /*unused*/, double x) { return std::cosh(x); }
};

struct Sinh {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    const V size = Math::abs(x), e = Expm1::of<Math>(c, size);
    return Math::with_sign(size > 32 ? Cosh::of<Math>(c, x) : 0.5f * (e + e / (e + 1)), x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::sinh(x); }
};

// For large x, both this and the next are log(2 x), whose 2 is added last so as not to overflow.
struct Asinh {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    const V size = Math::abs(x), near = size + x * x / (1 + Math::sqrt(1 + x * x));
    const V log = Log1p::of<Math>(c, size > 0x1p24f ? size : near);
    return Math::with_sign(size > 0x1p24f ? log + std::numbers::ln2_v<float> : log, x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::asinh(x); }
};

struct Acosh {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    const V near = (x - 1) + Math::sqrt(x - 1) * Math::sqrt(x + 1);
    const V log = Log1p::of<Math>(c, x > 0x1p24f ? x : near);
    return x > 0x1p24f ? log + std::numbers::ln2_v<float> : log;
  }
  static double each(Coefficients /*unused*/, double x) { return std::acosh(x); }
};

struct Atanh {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    const V size = Math::abs(x);
    return Math::with_sign(0.5f * Log1p::of<Math>(c, 2 * size / (1 - size)), x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::atanh(x); }
};

}  // namespace tilework::functions
