// Functions of the bits of integers. table.h states their form.
#pragma once

#include <cstdint>

#include "core/activations.h"

namespace tilework::functions {

struct BitwiseAnd {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a & b;
  }
};

struct BitwiseOr {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a | b;
  }
};

struct BitwiseXor {
  template <class Math, class V>
  TILEWORK_MATH static V of(Coefficients /*unused*/, V a, V b) {
    return a ^ b;
  }
};

// In both, a count that is negative or too large shifts every bit out.
struct ShiftLeft {
  template <class T>
  static T each(Coefficients /*unused*/, T a, T b) {
    return b < 8 * sizeof(T) ? static_cast<T>(uint64_t{a} << b) : 0;
  }
};

struct ShiftRight {
  template <class T>
  static T each(Coefficients /*unused*/, T a, T b) {
    if (static_cast<std::make_unsigned_t<T>>(b) < 8 * sizeof(T)) return static_cast<T>(a >> b);
    return a < 0 ? T(-1) : T{0};
  }
};

}  // namespace tilework::functions
