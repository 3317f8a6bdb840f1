// What each reduction does to elements. A reducer has:
//
//   Element           as it lies in memory
//   Total             what a result is collected in
//   neutral           the element that changes no result
//   lift(element)     as a value in which up to 64 elements may be combined
//   combine(a, b)     of two such values, or of two totals
//   finish(total)     the result
#pragma once

#include "cuda/numbers.cuh"

namespace tilework::reduce {

// A minimum is the maximum of the negated values.
template <class T>
struct FloatExtreme {
  using Element = T;
  using Total = std::conditional_t<sizeof(T) == 8, double, float>;
  T neutral;
  Total sign;

  __device__ Total lift(T x) const { return cuda::widen(x) * sign; }
  __device__ static float combine(float a, float b) { return cuda::maximum(a, b); }
  __device__ static double combine(double a, double b) { return a > b || cuda::is_nan(a) ? a : b; }
  __device__ T finish(Total total) const { return cuda::narrow<T>(total * sign); }
};

// The neutral element is also the mask that makes every order that of unsigned integers.
template <class U>
struct IntegerExtreme {
  using Element = U;
  using Total = cuda::Unsigned<sizeof(U) == 8 ? 8 : 4>;
  U neutral;

  __device__ Total lift(U x) const { return x ^ neutral; }
  __device__ static Total combine(Total a, Total b) { return a > b ? a : b; }
  __device__ U finish(Total total) const { return static_cast<U>(total ^ neutral); }
};

template <class T>
struct Adding {
  using Element = T;
  T neutral{};

  template <class Value>
  __device__ static Value combine(Value a, Value b) {
    return a + b;
  }
};

// Short blocks in f32, collected in f64.
template <class T>
struct FloatSum : Adding<T> {
  using Total = double;
  double divisor;

  __device__ auto lift(T x) const { return cuda::widen(x); }
  __device__ T finish(double total) const {
    return cuda::narrow<T>(static_cast<decltype(lift({}))>(divisor == 1 ? total : total / divisor));
  }
};

template <class U>
struct WrappingSum : Adding<U> {
  using Total = cuda::Unsigned<sizeof(U) == 8 ? 8 : 4>;

  __device__ Total lift(U x) const { return x; }
  __device__ U finish(Total total) const { return static_cast<U>(total); }
};

// Nothing overflows: blocks are at least twice as wide as the elements, and totals have 128 bits.
template <class T>
struct IntegerMean : Adding<T> {
  using Total = __int128;
  using Block = std::conditional_t<sizeof(T) == 8, Total,
                                   std::conditional_t<sizeof(T) == 4, int64_t, int32_t>>;
  int64_t divisor;

  __device__ Block lift(T x) const { return x; }
  __device__ T finish(Total total) const { return static_cast<T>(quotient(total, divisor)); }

  __device__ __noinline__ static Total quotient(Total total, int64_t divisor) {
    const auto narrow = static_cast<int64_t>(total);
    return narrow == total ? narrow / divisor : total / divisor;
  }
};

}  // namespace tilework::reduce
