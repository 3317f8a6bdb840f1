#include "ops/conv2d/cuda/gemm_cost.h"

#include <cmath>

namespace tilework::conv2d::on_gpu {

double estimate(const Geometry& g, const GemmTiling& tiling, int multiprocessors,
                const GemmCosts& costs) {
  const GemmTile& tile = kGemmTiles[tiling.tile];
  const bool gathers = loader_for(g) == Loader::kGather;
  const double area = tile.pixels * tile.channels / 1024.0;
  const double multiplying =
      area * kStepBytes / g.width * (g.width == 4 ? costs.float_products : costs.half_products);
  const double loading =
      (tile.pixels * (gathers ? costs.gathered_kibibyte : costs.copied_kibibyte) +
       tile.channels * costs.copied_kibibyte) *
      kStepBytes / 1024;
  const double busy = tiling.split_steps * (costs.step + multiplying + loading) +
                      area * g.width * costs.stored_kibibyte;
  // The gather has one step in flight, and the copies all stages but one.
  const double waiting =
      (tiling.split_steps / (gathers ? 1.0 : tile.stages - 1) + 2) * costs.latency;

  const int64_t each = ceil_div(tiling.blocks, multiprocessors);
  const double time =
      costs.launch + std::hypot(static_cast<double>(each) * busy,
                                static_cast<double>(ceil_div(each, tile.resident)) * waiting);
  if (tiling.splits == 1) return time;
  const double parts = static_cast<double>(g.pixels() * g.channels()) * tiling.splits * 4 / 1024;
  return time + costs.second_launch + 2 * parts / multiprocessors * costs.stored_kibibyte;
}

}  // namespace tilework::conv2d::on_gpu
