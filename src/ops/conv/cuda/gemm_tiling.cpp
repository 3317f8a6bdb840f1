#include "ops/conv/cuda/gemm_tiling.h"

#include "core/error.h"

namespace tilework::conv2d::on_gpu {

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

gemm::Extent extent_of(const Geometry& g) {
  return {.batch = g.groups,
          .rows = g.pixels(),
          .columns = g.outputs,
          .steps = Terms(g).steps(),
          .width = g.width,
          .gathers_a = loader_for(g) == Loader::kGather};
}

gemm::Tiling choose_tiling(const Geometry& g, int multiprocessors, std::string_view forced) {
  static_assert(gemm::kTiles.size() == 5);
  return {extent_of(g), std::array<size_t, 5>{0, 1, 2, 3, 4}, multiprocessors, forced};
}

}  // namespace tilework::conv2d::on_gpu
