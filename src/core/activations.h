// The activation functions, written once for every device and for the elementwise operators.
//
// V is a float or a vector of floats. Math supplies what C++ has no operator for: splat, fma, abs,
// with_sign, at_least and at_most, which keep a NaN, tanh, logistic and the exponentials. logistic
// takes values from -105 to 20, and decay up to 87; decay may give 0 for results under 2^-100. The
// functions are within 4 ulp or 1e-7.
#pragma once

#include <cmath>
#include <string_view>
#include <tuple>

#include "core/portable.h"

namespace tilework {

// The numbers that shape a function, such as a slope or two bounds.
struct Coefficients {
  float alpha = 0, beta = 0;

  bool operator==(const Coefficients&) const = default;
};

namespace functions {

// By Horner's rule, from the highest power's factor down.
template <class Math, class V, class... Factors>
TILEWORK_MATH V polynomial(V x, float highest, Factors... factors) {
  V sum = Math::splat(highest);
  ((sum = Math::fma(sum, x, Math::splat(factors))), ...);
  return sum;
}

// min(max(x, alpha), beta)
struct Clip {
  static constexpr std::string_view kName = "clip";

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return Math::at_most(Math::at_least(x, Math::splat(c.alpha)), Math::splat(c.beta));
  }
};

struct LeakyRelu {
  static constexpr std::string_view kName = "leaky_relu";

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return x < 0 ? x * c.alpha : x;
  }
};

struct Sigmoid {
  static constexpr std::string_view kName = "sigmoid";

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::logistic(Math::at_most(Math::at_least(x, Math::splat(-105)), Math::splat(20)));
  }
  static double each(Coefficients /*unused*/, double x) { return 1 / (1 + std::exp(-x)); }
};

// x sigmoid(u). Trained networks reach far into the tail, where subnormal results would slow this
// layer and the next several times over on Intel's processors.
template <class Math, class V>
TILEWORK_MATH V gated(V x, V u) {
  constexpr float kLeast = -69.5f;  // at which the gate is 2^-100
  const V gate =
      Math::logistic(Math::at_most(Math::at_least(u, Math::splat(kLeast)), Math::splat(20)));
  return x * (u < kLeast ? V{} : gate);
}

struct Silu {
  static constexpr std::string_view kName = "silu";

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return gated<Math>(x, x);
  }
};

// The probability that a normal variable exceeds t >= 0.
template <class Math, class V>
TILEWORK_MATH V normal_tail(V t) {
  // A minimax fit of ln(erfc(t / sqrt 2)) / t on [0, 6], which keeps falling beyond.
  // NOLINTBEGIN(*-std-numbers)
  const V slope =
      polynomial<Math>(t, -2.4567239e-8f, 6.962578e-7f, -8.50158e-6f, 5.7155637e-5f, -2.0450745e-4f,
                       1.4971565e-5f, 4.804672e-3f, -3.6346786e-2f, -0.31830737f, -0.79788476f);
  // NOLINTEND(*-std-numbers)
  return 0.5f * Math::decay(t * slope);
}

// x times the normal distribution's cumulative probability.
struct Gelu {
  static constexpr std::string_view kName = "gelu";

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    const V tail = normal_tail<Math>(Math::abs(x));
    return x * (x > 0 ? 1 - tail : tail);
  }
};

// x (1 + tanh u) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3), which is x sigmoid(2 u).
struct GeluTanh {
  static constexpr std::string_view kName = "gelu_tanh";

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    constexpr double kTwice = 1.5957691216057308;
    return gated<Math>(x, x * polynomial<Math>(x * x, static_cast<float>(kTwice * 0.044715),
                                               static_cast<float>(kTwice)));
  }
};

// clip(alpha x + beta, 0, 1)
struct HardSigmoid {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return Clip::of<Math>({0, 1}, polynomial<Math>(x, c.alpha, c.beta));
  }
};

struct HardSwish {
  static constexpr std::string_view kName = "hardswish";
  static constexpr float kSlope = 1.0f / 6, kIntercept = 0.5f;

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return HardSigmoid::of<Math>({kSlope, kIntercept}, x) * x;
  }
};

struct Tanh {
  static constexpr std::string_view kName = "tanh";

  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::tanh(x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::tanh(x); }
};

}  // namespace functions

// What an epilogue can apply, in the order of the INFINIOP_ACTIVATION_* constants from _CLIP on.
using Activations =
    std::tuple<functions::Clip, functions::LeakyRelu, functions::Silu, functions::Gelu,
               functions::GeluTanh, functions::HardSwish, functions::Sigmoid, functions::Tanh>;

}  // namespace tilework
