// What a tiling of the product takes, as a model of one multiprocessor.
#pragma once

#include "cuda/gemm/tiling.h"

namespace tilework::cuda::gemm {

// In nanoseconds, as bench/gpu/tiles fitted them on an H100.
struct Costs {
  double launch = 1620, second_launch = 5130;
  double half_products = 0.513, float_products = 6.83;  // for 1024 of them
  double copied_kibibyte = 12.6, gathered_kibibyte = 20.6, stored_kibibyte = 54.9;
  double step = 0.492;
  double latency = 707;  // of a load
};

double estimate(const Extent& extent, const Tiling& tiling, int multiprocessors,
                const Costs& costs);

}  // namespace tilework::cuda::gemm
