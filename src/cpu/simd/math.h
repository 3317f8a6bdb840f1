// The Math of core/activations.h, on vectors.
#pragma once

#include "core/integer.h"
#include "cpu/simd/exponential.h"
#include "cpu/simd/logarithm.h"
#include "cpu/simd/sine.h"

namespace tilework::TILEWORK_ISA {

struct VectorMath {
  TILEWORK_INLINE static Floats splat(float value) { return broadcast(value); }
  TILEWORK_INLINE static Floats fma(Floats a, Floats b, Floats c) { return multiply_add(a, b, c); }
  TILEWORK_INLINE static Floats exp(Floats x) { return exponential(x); }
  TILEWORK_INLINE static Floats decay(Floats x) { return TILEWORK_ISA::decay(x); }
  TILEWORK_INLINE static Floats tanh(Floats x) { return hyperbolic_tangent(x); }
  TILEWORK_INLINE static Floats logistic(Floats x) { return TILEWORK_ISA::logistic(x); }
  TILEWORK_INLINE static Floats log(Floats x) { return logarithm(x); }
  TILEWORK_INLINE static Floats sqrt(Floats x) { return square_root(x); }
  TILEWORK_INLINE static Floats sin(Floats x) { return sinusoid<false>(x); }
  TILEWORK_INLINE static Floats cos(Floats x) { return sinusoid<true>(x); }
  TILEWORK_INLINE static Floats abs(Floats x) { return as<Floats>(as<Words>(x) & 0x7fffffff); }
  TILEWORK_INLINE static Floats with_sign(Floats size, Floats x) {
    return as<Floats>(as<Words>(size) | (as<Words>(x) & 0x80000000));
  }
  TILEWORK_INLINE static Floats at_least(Floats x, Floats low) {
    return TILEWORK_ISA::at_least(x, low);
  }
  TILEWORK_INLINE static Floats at_most(Floats x, Floats high) {
    return TILEWORK_ISA::at_most(x, high);
  }

  // Of any element type. No instruction set divides integers in vectors.
  template <class V>
  TILEWORK_INLINE static V divide(V a, V b) {
    using T = std::remove_cvref_t<decltype(a[0])>;
    if constexpr (std::is_integral_v<T>) {
      for (size_t i = 0; i < sizeof(V) / sizeof(T); ++i) a[i] = divide_or_zero<T>(a[i], b[i]);
      return a;
    } else {
      return a / b;
    }
  }
};

}  // namespace tilework::TILEWORK_ISA
