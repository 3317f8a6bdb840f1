// A vector holds the same point of adjacent transforms, so butterflies need no shuffle. Nothing is
// fused, and a transform has the same bits in any lane, or alone.
#include "cpu/simd/simd.h"
#include "ops/signal/cpu/fourier_kernels.h"

namespace tilework::fourier::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class V>
struct Complex {
  V re, im;

  TILEWORK_INLINE Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  TILEWORK_INLINE Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
  TILEWORK_INLINE Complex operator*(double factor) const { return {re * factor, im * factor}; }
  TILEWORK_INLINE Complex turned() const { return {im, -re}; }  // times -i
};

template <class V, size_t Radix>
TILEWORK_INLINE void butterfly(Complex<V> (&a)[Radix]) {
  const Complex<V> first = a[0];
  if constexpr (Radix == 2) {
    a[0] = first + a[1];
    a[1] = first - a[1];
  } else if constexpr (Radix == 3) {
    constexpr double kSine = 0.86602540378443864676;
    const Complex<V> sum = a[1] + a[2], even = first - sum * 0.5,
                     odd = (a[1] - a[2]).turned() * kSine;
    a[0] = first + sum;
    a[1] = even + odd;
    a[2] = even - odd;
  } else if constexpr (Radix == 4) {
    const Complex<V> p = first + a[2], q = first - a[2], r = a[1] + a[3],
                     s = (a[1] - a[3]).turned();
    a[0] = p + r;
    a[1] = q + s;
    a[2] = p - r;
    a[3] = q - s;
  } else {
    // Of one fifth of a turn, and of two.
    constexpr double kCos1 = 0.30901699437494742410, kCos2 = -0.80901699437494742410,
                     kSin1 = 0.95105651629515357212, kSin2 = 0.58778525229247312917;
    const Complex<V> p = a[1] + a[4], q = a[2] + a[3], r = (a[1] - a[4]).turned(),
                     s = (a[2] - a[3]).turned();
    const Complex<V> even1 = first + p * kCos1 + q * kCos2, odd1 = r * kSin1 + s * kSin2;
    const Complex<V> even2 = first + p * kCos2 + q * kCos1, odd2 = r * kSin2 - s * kSin1;
    a[0] = first + p + q;
    a[1] = even1 + odd1;
    a[2] = even2 + odd2;
    a[3] = even2 - odd2;
    a[4] = even1 - odd1;
  }
}

template <int Radix, class V>
void sweep_groups(const Pass pass, int64_t begin, int64_t end) {
  constexpr int64_t kStep = sizeof(V) / 8;
  for (int64_t group = 0; group < pass.groups; ++group) {
    const double* const twiddle = pass.twiddles + group * 2 * (Radix - 1);
    for (int64_t k = begin; k < end; k += kStep) {
      Complex<V> a[Radix];
      TILEWORK_UNROLL
      for (int i = 0; i < Radix; ++i) {
        const double* const x = pass.x + (i * pass.groups + group) * pass.run + k;
        a[i] = {load<V>(x), load<V>(x + pass.imaginary)};
      }
      butterfly(a);
      TILEWORK_UNROLL
      for (int j = 0; j < Radix; ++j) {
        if (j > 0) a[j] = a[j] * twiddle[2 * j - 2] - a[j].turned() * twiddle[2 * j - 1];
        double* const y = pass.y + (group * Radix + j) * pass.run + k;
        store(y, a[j].re);
        store(y + pass.imaginary, a[j].im);
      }
    }
  }
}

template <int Radix = 2>
void run_with_radix(const Pass& pass) {
  if constexpr (Radix < 5) {
    if (pass.radix != Radix) return run_with_radix<Radix + 1>(pass);
  }
  const int64_t whole = pass.run - pass.run % (kVectorBytes / 8);
  if (whole > 0) sweep_groups<Radix, Vector<double>>(pass, 0, whole);
  if (whole < pass.run) sweep_groups<Radix, double>(pass, whole, pass.run);
}

}  // namespace

void run_pass(const Pass& pass) { run_with_radix(pass); }

}  // namespace tilework::fourier::TILEWORK_ISA
