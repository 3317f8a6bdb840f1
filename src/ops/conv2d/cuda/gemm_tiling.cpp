#include "ops/conv2d/cuda/gemm_tiling.h"

#include "core/error.h"
#include "ops/conv2d/cuda/gemm_cost.h"

namespace tilework::conv2d::on_gpu {
namespace {

constexpr int kMostSplits = 64;

}  // namespace

Loader loader_for(const Geometry& g) {
  const int count = kChunkBytes / g.width;
  if (g.inputs % count == 0 && g.has_channel_packs(g.x, count)) return Loader::kChannels;
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.output == axis.input;
  };
  const bool planes = g.width == 2 && is_pointwise(g.rows) && is_pointwise(g.columns) &&
                      g.has_pixel_packs(g.x, count);
  return planes ? Loader::kPlanes : Loader::kGather;
}

Terms::Terms(const Geometry& g)
    : chunk_inputs_(kChunkBytes / g.width),
      tap_chunks_(static_cast<int>(ceil_div(g.inputs, chunk_inputs_))),
      filter_pitch_(saturating_product({g.rows.taps, g.columns.taps, tap_chunks_, kChunkBytes})) {
  require(filter_pitch_ <= int64_t{1} << 31, Status::kBadShape, "filter has ", g.inputs, " x ",
          g.rows.taps, " x ", g.columns.taps,
          " weights for each output channel; expected at most 2 GiB of them on a GPU");
  const Range rows = g.rows.useful_taps(), columns = g.columns.useful_taps();
  first_row_ = static_cast<int>(rows.begin);
  first_column_ = static_cast<int>(columns.begin);
  chunks_ = static_cast<int>(rows.size() * columns.size() * tap_chunks_);
  run_ = cuda::Divisor<int32_t>(tap_chunks_ % kStepChunks == 0 ? kStepChunks : tap_chunks_);
  taps_ = cuda::Divisor<int32_t>(chunks_ > 0 ? rows.size() * columns.size() : 1);
  columns_ = cuda::Divisor<int32_t>(columns.size());
}

GemmTiling::GemmTiling(const Geometry& g, int steps, int multiprocessors, std::string_view forced) {
  GemmTiling trial = *this;
  double lowest = std::numeric_limits<double>::infinity();
  for (trial.tile = 0; trial.tile < kGemmTiles.size(); ++trial.tile) {
    const GemmTile& shape = kGemmTiles[trial.tile];
    trial.channel_tiles = ceil_div(g.outputs, shape.channels);
    trial.pixel_tiles = ceil_div(g.pixels(), shape.pixels);
    const int64_t tiles = trial.pixel_tiles * trial.channel_tiles * g.groups;
    // Parts are booked only while their blocks are few, so the workspace is bounded.
    const int64_t room =
        int64_t{2} * shape.resident * multiprocessors / std::max<int64_t>(tiles, 1);
    trial.splits = 1;
    trial.blocks = tiles;
    const bool wanted = trial.name() == forced;
    for (int parts = 1; parts == 1 || parts <= std::min<int64_t>({room, steps, kMostSplits});
         ++parts) {
      trial.split(steps, parts);
      const double time = estimate(g, trial, multiprocessors, {});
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

void GemmTiling::split(int steps, int parts) {
  const int64_t tiles = blocks / splits;
  split_steps = std::max((steps + parts - 1) / parts, 1);
  splits = std::max((steps + split_steps - 1) / split_steps, 1);
  blocks = tiles * splits;
}

std::string GemmTiling::name() const {
  return text("gemm ", kGemmTiles[tile].pixels, "x", kGemmTiles[tile].channels);
}

}  // namespace tilework::conv2d::on_gpu
