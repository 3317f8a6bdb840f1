#include "cuda/gemm/cost.h"

#include <cmath>

namespace tilework::cuda::gemm {

double estimate(const Extent& extent, const Tiling& tiling, int multiprocessors,
                const Costs& costs) {
  const Tile& tile = kTiles[tiling.tile];
  const bool gathers = extent.gathers_a;
  const double area = tile.rows * tile.columns / 1024.0;
  const double multiplying = area * kStepBytes / extent.width *
                             (extent.width == 4 ? costs.float_products : costs.half_products);
  const double loading = (tile.rows * (gathers ? costs.gathered_kibibyte : costs.copied_kibibyte) +
                          tile.columns * costs.copied_kibibyte) *
                         kStepBytes / 1024;
  const double busy = tiling.split_steps * (costs.step + multiplying + loading) +
                      area * extent.width * costs.stored_kibibyte;
  // The gather has one step in flight, and the copies all stages but one.
  const double waiting =
      (tiling.split_steps / (gathers ? 1.0 : tile.stages - 1) + 2) * costs.latency;

  const int64_t each = ceil_div(tiling.blocks, multiprocessors);
  const double time =
      costs.launch + std::hypot(static_cast<double>(each) * busy,
                                static_cast<double>(ceil_div(each, tile.resident)) * waiting);
  if (tiling.splits == 1) return time;
  const double parts =
      static_cast<double>(extent.batch * extent.rows * extent.columns) * tiling.splits * 4 / 1024;
  return time + costs.second_launch + 2 * parts / multiprocessors * costs.stored_kibibyte;
}

}  // namespace tilework::cuda::gemm
