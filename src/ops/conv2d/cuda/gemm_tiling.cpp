#include "ops/conv2d/cuda/gemm_tiling.h"

#include "core/error.h"

namespace tilework::conv2d::on_gpu {
namespace {

// Cycles of one multiprocessor, from the A100's and H100's published rates. None has been fitted.
constexpr double kHalfProducts = 1024, kFloatProducts = 100;  // in a cycle
constexpr double kBytes = 24;                                 // from L2, in a cycle
constexpr double kGatherPenalty = 1.5;
constexpr double kLatency = 700;  // of a load
constexpr double kLaunch = 4000;

constexpr int kMostSplits = 64;

double estimate(const Geometry& g, const GemmTiling& tiling, int multiprocessors) {
  const GemmTile& tile = kGemmTiles[tiling.tile];
  const bool gathers = loader_for(g) == Loader::kGather;
  const double area = tile.pixels * tile.channels;
  const double multiplying =
      area * kStepBytes / g.width / (g.width == 4 ? kFloatProducts : kHalfProducts);
  const double loading =
      (tile.pixels * (gathers ? kGatherPenalty : 1) + tile.channels) * kStepBytes / kBytes;
  const double busy = tiling.split_steps * std::max(multiplying, loading) + area * g.width / kBytes;
  // The gather has one step in flight, and the copies all stages but one.
  const double waiting = (tiling.split_steps / (gathers ? 1.0 : tile.stages - 1) + 2) * kLatency;

  const int64_t each = ceil_div(tiling.blocks, multiprocessors);
  const double cycles = std::max(static_cast<double>(each) * busy,
                                 static_cast<double>(ceil_div(each, tile.resident)) * waiting);
  if (tiling.splits == 1) return cycles;
  const double parts = static_cast<double>(g.pixels() * g.channels()) * tiling.splits * 4;
  return cycles + kLaunch + 2 * parts / multiprocessors / kBytes;
}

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
    const bool wanted = trial.name() == forced;
    for (int parts = 1; parts == 1 || parts <= std::min<int64_t>({room, steps, kMostSplits});
         ++parts) {
      trial.split_steps = std::max((steps + parts - 1) / parts, 1);
      trial.splits = std::max((steps + trial.split_steps - 1) / trial.split_steps, 1);
      trial.blocks = tiles * trial.splits;
      const double cycles = estimate(g, trial, multiprocessors);
      if (wanted && parts == 1) lowest = std::numeric_limits<double>::infinity();
      if (cycles >= lowest) continue;
      lowest = cycles;
      *this = trial;
    }
    if (wanted) break;
  }
  require(blocks <= std::numeric_limits<int32_t>::max(), Status::kBadShape, "y has ", blocks,
          " tiles; expected fewer than 2^31 on a GPU");
}

std::string GemmTiling::name() const {
  return text("gemm ", kGemmTiles[tile].pixels, "x", kGemmTiles[tile].channels);
}

}  // namespace tilework::conv2d::on_gpu
