// The quantised operators' vector kernels, beside the GEMM's tiles.
#pragma once

#include "cpu/map_kernel.h"
#include "ops/quantised/quantised_plan.h"

namespace tilework::quantised {

// What a tensor's bytes stand for. With `flip` applied to each by xor, they and `zero` are u8.
struct Encoding {
  Encoding(DataType type, float scale, int32_t zero_point)
      : flip(-lowest_of(type)), zero(zero_point + flip), scale(scale) {}

  int32_t flip, zero;
  float scale;
};

struct ArithmeticParameters {
  Encoding y, a, b;
  Coefficients bounds;  // over y's scale
};

struct MapKernels {
  cpu::MapKernel quantise, dequantise;  // whose parameters are an Encoding
  cpu::MapKernel translate;             // the table
  cpu::MapKernel add, multiply;
};

// Of some values and 0. The first is NaN if any of them is.
struct Extremes {
  float low, high;
};

// The window of one output pixel, as far as it lies in the image.
struct AverageWindow {
  const std::byte* x;
  int64_t rows, columns, row_step, column_step, channels;
  float divisor;
  std::byte* y;
};

// Runs of bytes, each copied with `flip` applied by xor.
struct Runs {
  const std::byte* from;
  int64_t from_step;
  std::byte* to;
  int64_t to_step, count, bytes;
  uint8_t flip;
};

// Pixels of adjacent channels, each widened to f32 less its zero point, and padded to whole
// vectors.
struct Pixels {
  const std::byte* from;
  int64_t from_step;
  float* to;
  int64_t to_step, count, channels;
};

// A block of sums, in whole vectors, on its way into y. An f32 result takes the sums' place
// instead.
struct Sums {
  float* data;  // which only carry the bits of i32 sums
  int64_t pitch, rows, columns;
  const Terms* terms;
  int64_t first_term;
  const uint32_t* column_sums;  // of the filter
  int32_t x_zero;               // as the tiles saw it
  DataType y_type;
  std::byte* y;
  int64_t y_stride;
};

struct LayerKernels {
  void (*copy)(const Runs&);
  void (*widen)(const Pixels&, const Encoding&);

  // Of `depth` bytes of that type, less as many zero points.
  uint32_t (*row_sum)(const std::byte* row, int64_t depth, DataType type, int32_t zero);
  void (*remove_filter_zeros)(const Sums&, const uint32_t* row_sums);

  // The second is for sums that are whole numbers in f32, and have x's zero point and their
  // offsets.
  void (*finish)(const Sums&);
  void (*finish_floats)(const Sums&);
};

TILEWORK_DECLARE_PER_ISA(extern const MapKernels kMapKernels;
                         extern const LayerKernels kLayerKernels;
                         Extremes find_extremes(const float* x, int64_t count);
                         void average(const AverageWindow& window, const Encoding& x,
                                      const Encoding& y);)

}  // namespace tilework::quantised
