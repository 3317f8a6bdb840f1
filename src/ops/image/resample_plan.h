// The steps that take weighted sums of an image's pixels, in f32.
#pragma once

#include "core/slices.h"
#include "lower/target.h"

namespace tilework::resample {

inline constexpr int64_t kMostPixels = 0x7fffffff;  // that a table's indices can tell apart

// y[o][p][i] = the sum over t of weights[t][p] * x[o][indices[t][p]][i]
//
// The inputs are x, i32 indices and f32 weights. A tap whose index is negative is left out. Each
// `sharing` outer positions have a table of their own.
struct Blend {
  Slices x;
  int64_t positions, taps, sharing;
};

// The weight of a pixel at `distance`, for a cubic with that free coefficient.
constexpr double cubic_weight(double distance, double a) {
  const double d = distance < 0 ? -distance : distance;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

enum class Border : uint8_t { kZeros, kEdge, kReflection };

// From a contiguous grid, [samples][positions][axes] with the last axis first, to Blend's tables.
struct GridTaps {
  Shape image;  // its spatial sizes
  int64_t samples, positions;
  int axis_taps;  // 1 for the nearest pixel, 2 for a line, 4 for a cubic
  Border border;
  bool align_corners;

  int64_t taps() const { return int64_t{1} << (axis_taps / 2 * image.size()); }
};

inline constexpr int64_t kMostSampling = 1024;

// The inputs are f32: x, and boxes as contiguous [count][x1, y1, x2, y2]. A third has each box's
// sample in i64; without it, that comes first in the box.
struct RoiAlign {
  int64_t samples, channels, height, width;
  int64_t count, rows, columns;  // of y
  float scale;
  int64_t sampling;  // along each side of a bin; 0 adapts to its size
  bool half_pixel, takes_max;
  bool planar = false;  // x is contiguous, or else channels-last; never with takes_max
  Tensor y;             // as [count, channels, rows * columns]
};

std::unique_ptr<Plan> plan_on_cpu(const Blend& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const GridTaps& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const RoiAlign& problem, const cpu::Machine& machine);

}  // namespace tilework::resample
