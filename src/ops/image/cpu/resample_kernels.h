// The vector kernels of Blend.
#pragma once

#include <cstdint>

#include "cpu/dispatch.h"

namespace tilework::resample {

struct Work {
  const float* x;
  float* y;
  const int32_t* indices;
  const float* weights;
  int64_t tap_pitch;  // in both tables
  int64_t taps, positions;
  int64_t inner = 1;                          // for blend_pixels
  int64_t rows = 1, length = 0, y_pitch = 0;  // for blend_rows: of x, and between those of y
};

// The first puts a pixel's inner values in the lanes. The second, for an inner size of 1, puts
// positions there.
TILEWORK_DECLARE_PER_ISA(void blend_pixels(const Work&); void blend_rows(const Work&);)

}  // namespace tilework::resample
