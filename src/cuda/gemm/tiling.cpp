#include "cuda/gemm/tiling.h"

#include <limits>

#include "core/error.h"
#include "cuda/gemm/cost.h"

namespace tilework::cuda::gemm {
namespace {

constexpr int kMostSplits = 64;

}  // namespace

Tiling::Tiling(const Extent& extent, std::span<const size_t> tiles, int multiprocessors,
               std::string_view forced) {
  const int steps = extent.steps;
  Tiling trial = *this;
  double lowest = std::numeric_limits<double>::infinity();
  for (const size_t each : tiles) {
    trial.tile = each;
    const Tile& shape = kTiles[trial.tile];
    trial.column_tiles = ceil_div(extent.columns, shape.columns);
    trial.row_tiles = ceil_div(extent.rows, shape.rows);
    const int64_t count = trial.row_tiles * trial.column_tiles * extent.batch;
    // Parts are reserved only while their blocks are few, so the workspace is bounded.
    const int64_t room =
        int64_t{2} * shape.resident * multiprocessors / std::max<int64_t>(count, 1);
    trial.splits = 1;
    trial.blocks = count;
    const bool wanted = trial.name() == forced;
    for (int parts = 1; parts == 1 || parts <= std::min<int64_t>({room, steps, kMostSplits});
         ++parts) {
      trial.split(steps, parts);
      const double time = estimate(extent, trial, multiprocessors, {});
      if (wanted && parts == 1) lowest = std::numeric_limits<double>::infinity();
      if (time >= lowest) continue;
      lowest = time;
      *this = trial;
    }
    if (wanted) break;
  }
  require(blocks <= std::numeric_limits<int32_t>::max(), Status::kBadShape, "y has ", blocks,
          " tiles; expected fewer than 2^31 on a GPU");
}

void Tiling::split(int steps, int parts) {
  const int64_t tiles = blocks / splits;
  split_steps = std::max((steps + parts - 1) / parts, 1);
  splits = std::max((steps + split_steps - 1) / split_steps, 1);
  blocks = tiles * splits;
}

std::string Tiling::name() const {
  return text("gemm ", kTiles[tile].rows, "x", kTiles[tile].columns);
}

}  // namespace tilework::cuda::gemm
