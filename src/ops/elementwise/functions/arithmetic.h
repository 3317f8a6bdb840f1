// Arithmetic, signs and rounding. table.h states the form of a function.
#pragma once

#include <cstdint>

#include "core/activations.h"

namespace tilework::functions {

// NOLINTBEGIN(misc-redundant-expression): a != a asks for NaN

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

struct ScaleAndShift {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x, V factor, V shift) {
    return Math::fma(x, factor, shift);
  }
};

struct ScaleShiftAndClip {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients bounds, V x, V factor, V shift) {
    return Clip::of<Math>(bounds, Math::fma(x, factor, shift));
  }
};

// With the sign of b, or of a if alpha is not 0. Integers give 0 where b is 0.
struct Modulo {
  template <class T>
  static T each(Coefficients c, T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0 || (std::is_signed_v<T> && b == T(-1))) return 0;
      const T rest = a % b;
      return c.alpha == 0 && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    } else {
      const T rest = std::fmod(a, b);
      if (c.alpha != 0) return rest;
      if (rest == 0) return std::copysign(T{0}, b);
      return (rest < 0) != (b < 0) ? rest + b : rest;
    }
  }
};

// An integer to a negative power truncates toward zero.
struct Power {
  template <class T>
  static T each(Coefficients /*unused*/, T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      if (b < 0 && a != 1 && a != T(-1)) return 0;
      uint64_t result = 1;
      auto square = static_cast<uint64_t>(int64_t{1} * a);
      for (auto left = static_cast<uint64_t>(int64_t{1} * b); left != 0;
           left /= 2, square *= square)
        result *= left % 2 == 1 ? square : 1;
      return static_cast<T>(result);
    } else {
      return std::pow(a, b);
    }
  }
};

struct Cube {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return x * x * x;
  }
};

// Both give NaN if either input is NaN.
struct Minimum {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a < b || a != a ? a : b;
  }
};

struct Maximum {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a > b || a != a ? a : b;
  }
};

struct Negate {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return -x;
  }
  template <class T>
  static T each(Coefficients /*unused*/, T x) {
    if constexpr (std::is_integral_v<T>)
      return static_cast<T>(-static_cast<uint64_t>(int64_t{1} * x));
    else
      return -x;
  }
};

struct Absolute {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::abs(x);
  }
  template <class T>
  static T each(Coefficients c, T x) {
    return x == 0 ? T{0} : x < 0 ? Negate::each(c, x) : x;
  }
};

struct Sign {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return x > 0 ? V{} + 1 : x < 0 ? V{} - 1 : x;
  }
  template <class T>
  static T each(Coefficients /*unused*/, T x) {
    return x > 0 ? T{1} : x < 0 ? T(-1) : x;
  }
};

struct Reciprocal {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return 1 / x;
  }
  static double each(Coefficients /*unused*/, double x) { return 1 / x; }
};

struct SquareRoot {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    return Math::sqrt(x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::sqrt(x); }
};

// To nearest even.
struct Round {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V x) {
    // Floats from 2^23 on are whole, so adding that much rounds.
    const V size = Math::abs(x), whole = (size + 0x1p23f) - 0x1p23f;
    return size > 0 && size < 0x1p23f ? (x < 0 ? -whole : whole) : x;
  }
  static double each(Coefficients /*unused*/, double x) { return std::nearbyint(x); }
};

struct Floor {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    const V nearest = Round::of<Math>(c, x);
    return nearest > x ? nearest - 1 : nearest;
  }
  static double each(Coefficients /*unused*/, double x) { return std::floor(x); }
};

struct Ceil {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients c, V x) {
    return -Floor::of<Math>(c, -x);
  }
  static double each(Coefficients /*unused*/, double x) { return std::ceil(x); }
};

// NOLINTEND(misc-redundant-expression)

}  // namespace tilework::functions
