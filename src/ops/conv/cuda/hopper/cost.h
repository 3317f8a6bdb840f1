// What a tiling takes, as a model of one multiprocessor.
#pragma once

#include "ops/conv/cuda/hopper/tiling.h"

namespace tilework::conv2d::on_gpu::hopper {

// In nanoseconds, as bench/gpu/tiles fitted them on an H100.
struct Costs {
  double launch = 1070;
  double tile = 412, step = 85.6;  // beyond their products
  double product = 0.333;          // for each position of one wgmma
  double narrow_product = 10.5;    // for each wgmma, which reads its filter anew
  double copied_kibibyte = 12.4;   // from L2
  double patch = 192, window_patch = 186, strided_patch = 33.4, plane_patch = 93.9;
  double stage = 174;
  double slab = 579, wide_slab = 972, store = 29;  // the last for each that a thread does
  double split = 875, split_slab = 1170;
  double latency = 1460;  // of filling a stage
};

double estimate(const Geometry& g, const Product& product, const Tiling& tiling,
                int multiprocessors, const Costs& costs);

// False where so little of a band would be used that the direct kernels do better.
bool is_worthwhile(const Geometry& g, const Product& product);

}  // namespace tilework::conv2d::on_gpu::hopper
