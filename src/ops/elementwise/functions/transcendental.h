// Exponentials, logarithms, sinusoids, and the activations that no epilogue applies. table.h states
// the form of a function.
#pragma once

#include <cstdint>

#include "core/activations.h"

namespace tilework::functions {

struct Exp {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::exp(x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::exp(x); }
};

struct Expm1 {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    // Near zero the difference cancels, and Taylor's series takes over.
    const V near = x * polynomial<Math>(x, 1.0f / 362880, 1.0f / 40320, 1.0f / 5040, 1.0f / 720,
                                        1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f);
    return Math::abs(x) < 0.7f ? near : Math::exp(x) - 1;
  }
  static double each(Coefficients /*unused*/, double x) { return std::expm1(x); }
};

struct ExpDifference {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return Math::exp(a - b);
  }
};

struct Log {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::log(x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::log(x); }
};

struct Log1p {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    // The second term gives back what the sum has rounded away.
    const V sum = 1 + x, log = Math::log(sum);
    return sum > 0 && sum < 0x1p24f ? log + (x - (sum - 1)) / sum : log;
  }
  static double each(Coefficients /*unused*/, double x) { return std::log1p(x); }
};

// a / b^alpha, for positive b.
struct DivideByPower {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V a, V b) {
    return a * Math::exp(Math::log(b) * -c.alpha);
  }
};

struct SwiGlu {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x, V gate) {
    return x * (gate * Sigmoid::of<Math>(c, gate));
  }
};

struct Sin {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::sin(x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::sin(x); }
};

struct Cos {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::cos(x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::cos(x); }
};

// The periodic activation of vocoders.
struct Snake {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x, V frequency, V gain) {
    const V wave = Math::sin(frequency * x);
    return x + gain * (wave * wave);
  }
};

struct Erf {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    // Minimax fits: of erf(x) / x - 1 up to 1, and from there to 4 of the fourth root of erfc(x).
    const V near = x + x * polynomial<Math>(x * x, -0.0005631494f, 0.0049175723f, -0.026711334f,
                                            0.11280181f, -0.37612325f, 0.12837912f);
    const V beyond = Math::at_most(Math::abs(x), Math::splat(4)) - 1;
    const V root =
        polynomial<Math>(beyond, -2.1748581e-05f, -3.7355974e-06f, 0.0014073182f, -0.0056165303f,
                         -0.0036231086f, 0.05076208f, 0.004334871f, -0.41548637f, 0.6297695f);
    const V square = root * root;
    return beyond > 0 ? Math::with_sign(1 - square * square, x) : near;
  }
  static double each(Coefficients /*unused*/, double x) { return std::erf(x); }
};

struct ParametricRelu {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x, V slope) {
    return x < 0 ? x * slope : x;
  }
  template <class T>
  static T each(Coefficients /*unused*/, T x, T slope) {
    if constexpr (std::is_integral_v<T>)
      return x < 0 ? static_cast<T>(uint64_t{1} * x * slope) : x;
    else
      return x < 0 ? x * slope : x;
  }
};

struct Elu {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return x < 0 ? c.alpha * Expm1::of<Math>(c, x) : x;
  }
  static double each(Coefficients c, double x) { return x < 0 ? c.alpha * std::expm1(x) : x; }
};

struct Selu {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return c.beta * Elu::of<Math>(c, x);
  }
  static double each(Coefficients c, double x) { return c.beta * Elu::each(c, x); }
};

struct Celu {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return x < 0 ? c.alpha * Expm1::of<Math>(c, x / c.alpha) : x;
  }
  static double each(Coefficients c, double x) {
    return x < 0 ? c.alpha * std::expm1(x / c.alpha) : x;
  }
};

struct Softplus {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return Math::at_least(x, V{}) + Log1p::of<Math>(c, Math::exp(-Math::abs(x)));
  }
  static double each(Coefficients /*unused*/, double x) {
    return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
  }
};

struct Softsign {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return x / (1 + Math::abs(x));
  }
  static double each(Coefficients /*unused*/, double x) { return x / (1 + std::abs(x)); }
};

// x tanh(softplus(x)), with one exponential.
struct Mish {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    // Far below zero it is x e^x, which is still a normal number where e^x is not.
    constexpr float kExpOfMinus32 = 1.26641655e-14f;
    const V e = Math::exp(x < -64 ? x + 32 : Math::at_most(x, Math::splat(20))), n = e * (e + 2);
    const V y = x * (n / (n + 2));
    return x < -64 ? y * kExpOfMinus32 : y;
  }
  static double each(Coefficients c, double x) { return x * std::tanh(Softplus::each(c, x)); }
};

}  // namespace tilework::functions
