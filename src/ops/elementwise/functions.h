// The functions of the elementwise operators, beside the activations of core/activations.h and in
// their form. V may also hold doubles or integers, if the function's row allows those types.
#pragma once

#include "core/activations.h"

namespace tilework::functions {

struct Add {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a + b;
  }
};

struct Subtract {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a - b;
  }
};

struct Multiply {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a * b;
  }
};

// Integers truncate, and give 0 where b is 0.
struct Divide {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return Math::divide(a, b);
  }
};

struct ExpDifference {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return Math::exp(a - b);
  }
};

struct ScaleAndShift {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x, V factor, V shift) {
    return Math::fma(x, factor, shift);
  }
};

}  // namespace tilework::functions
