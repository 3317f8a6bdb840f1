// Winograd's F(4, N - 3) along one axis, with one channel in each lane: four outputs of a filter of
// N - 3 taps from N multiplications.
//
// The N interpolation points are 0 if N is even, then pairs +t and -t, then infinity. A pair shares
// the even and odd halves of each sum. An FMA makes any constant free, so the values of t are those
// that a search found to amplify rounding least: for N = 6, half as much as the textbook's 1 and 2.
// The Lagrange denominators sit in the output transform, since the filter's may run on every call.
#pragma once

#include <array>

#include "cpu/simd/simd.h"

namespace tilework::conv2d::TILEWORK_ISA {

using namespace tilework::TILEWORK_ISA;

// Each transform hands value i of its result to put(i, value).
template <int N>
class ToomCook {
 public:
  static constexpr int kTaps = N - 3;

  template <class Put>
  TILEWORK_INLINE static void input(const Floats (&d)[N], const Put& put) {
    if constexpr (kZero == 1) put(0, roots<kPairs, 0>(d));
    each<kPairs>([&]<int Pair>() __attribute__((always_inline)) {
      const Floats low = roots<Pair, kZero>(d), high = roots<Pair, kZero + 1>(d);
      put(kZero + 2 * Pair, add_times(high, kT[Pair], low));
      put(kZero + 2 * Pair + 1,
          kZero == 1 ? add_times(high, -kT[Pair], low) : add_times(-high, kT[Pair], low));
    });
    put(N - 1, roots<kPairs, kZero>(d));
  }

  // The polynomial whose coefficients are the taps, at one point.
  template <int Point>
  TILEWORK_INLINE static Floats filter(const Floats (&g)[kTaps]) {
    if constexpr (Point < kZero) {
      return g[0];
    } else if constexpr (Point == N - 1) {
      return g[kTaps - 1];
    } else {
      constexpr double kAt = kT[(Point - kZero) / 2];
      Floats halves[2] = {g[0], g[1]};
      each<kTaps - 2>([&]<int I>() __attribute__((always_inline)) {
        halves[I % 2] = add_times(halves[I % 2], power(kAt, I / 2 * 2 + 2), g[I + 2]);
      });
      return add_times(halves[0], (Point - kZero) % 2 == 0 ? kAt : -kAt, halves[1]);
    }
  }

  TILEWORK_INLINE static void output(const Floats (&m)[N], Floats (&y)[4]) {
    constexpr double kOverZero = 1 / without(kPairs)[0];
    if constexpr (kZero == 1) y[0] = static_cast<float>(kOverZero) * m[0];
    y[3] = m[N - 1];
    each<kPairs>([&]<int Pair>() __attribute__((always_inline)) {
      const Floats plus = m[kZero + 2 * Pair], minus = m[kZero + 2 * Pair + 1];
      const Floats halves[2] = {plus + minus, plus - minus};
      each<4>([&]<int I>() __attribute__((always_inline)) {
        constexpr double kFactor = power(kT[Pair], I) / denominator(Pair);
        y[I] = Pair == 0 && I >= kZero && I < 3 ? static_cast<float>(kFactor) * halves[I % 2]
                                                : add_times(y[I], kFactor, halves[I % 2]);
      });
    });
  }

  // Calls body.operator()<I>() for each I < Count.
  template <int Count, class Body>
  TILEWORK_INLINE static void each(const Body& body) {
    [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
      (body.template operator()<I>(), ...);
    }(std::make_integer_sequence<int, Count>());
  }

 private:
  static constexpr int kZero = 1 - N % 2;
  static constexpr int kPairs = (N - 1) / 2;
  static constexpr auto kT =
      std::array<std::array<double, 4>, 6>{{{0.4375, 1.25},
                                            {0.625, 1.5},
                                            {0.25, 0.875, 1.75},
                                            {0.5, 1, 2},
                                            {0.25, 0.75, 1.125, 2},
                                            {0.375, 0.875, 1.25, 2.25}}}[N - 5];

  static constexpr double power(double base, int exponent) {
    double result = 1;
    for (int i = 0; i < exponent; ++i) result *= base;
    return result;
  }

  // The product of x^2 - t^2 over the pairs other than `skipped`, by powers of x^2.
  static constexpr std::array<double, kPairs + 1> without(int skipped) {
    std::array<double, kPairs + 1> product{1};
    for (int pair = 0; pair < kPairs; ++pair) {
      if (pair == skipped) continue;
      for (int i = kPairs; i >= 0; --i)
        product[i] = (i > 0 ? product[i - 1] : 0) - kT[pair] * kT[pair] * product[i];
    }
    return product;
  }

  static constexpr double denominator(int pair) {
    double result = 2 * power(kT[pair], 1 + kZero);
    for (int other = 0; other < kPairs; ++other) {
      if (other != pair) result *= kT[pair] * kT[pair] - kT[other] * kT[other];
    }
    return result;
  }

  TILEWORK_INLINE static Floats add_times(Floats sum, double factor, Floats v) {
    return multiply_add(broadcast(static_cast<float>(factor)), v, sum);
  }

  // The inputs weighted by the coefficients of x^Shift * without(Skipped).
  template <int Skipped, int Shift>
  TILEWORK_INLINE static Floats roots(const Floats (&d)[N]) {
    constexpr int kDegree = Skipped < kPairs ? kPairs - 1 : kPairs;
    Floats sum = d[2 * kDegree + Shift];
    each<kDegree>([&]<int I>() __attribute__((always_inline)) {
      constexpr double kFactor = without(Skipped)[kDegree - 1 - I];
      sum = add_times(sum, kFactor, d[2 * (kDegree - 1 - I) + Shift]);
    });
    return sum;
  }
};

}  // namespace tilework::conv2d::TILEWORK_ISA
