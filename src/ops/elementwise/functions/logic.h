// The functions that give a mask. table.h states their form.
#pragma once

#include "core/activations.h"

namespace tilework::functions {

struct Equal {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return a == b;
  }
};

struct Less {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return a < b;
  }
};

struct LessOrEqual {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return a <= b;
  }
};

struct Greater {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return a > b;
  }
};

struct GreaterOrEqual {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return a >= b;
  }
};

struct And {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return (a & b) != 0;
  }
};

struct Or {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return (a | b) != 0;
  }
};

struct Xor {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V a, V b) {
    return a != b;
  }
};

struct Not {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V x) {
    return x == 0;
  }
};

struct IsNaN {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients /*unused*/, V x) {
    return x != x;  // NOLINT(misc-redundant-expression)
  }
};

// Alpha and beta tell whether the negative and the positive one count.
struct IsInf {
  template <class Math, class V>
  TILEWORK_MATH static auto of(Coefficients c, V x) {
    return x == (c.alpha != 0 ? -INFINITY : NAN) || x == (c.beta != 0 ? INFINITY : NAN);
  }
};

}  // namespace tilework::functions
