// One pass of Stockham's transform, which sorts as it goes and so needs no reversal of bits.
#pragma once

#include <cstdint>

#include "cpu/dispatch.h"

namespace tilework::fourier {

// Real and imaginary parts lie apart. With w = exp(-2 pi i / radix), the pass computes
//   y[group][j][k] = twiddle[group][j] * (the sum over i of w^(i j) x[i][group][k])
// for i and j below the radix, and k below `run`.
struct Pass {
  int radix;  // 2 to 5
  int64_t groups, run;
  const double* twiddles;  // [group][j - 1][part]
  const double* x;
  double* y;
  int64_t imaginary;  // from a real part to its other, in x and in y
};

TILEWORK_DECLARE_PER_ISA(void run_pass(const Pass& pass);)

}  // namespace tilework::fourier
