#include "ops/conv/cpu/winograd/products.h"

namespace tilework::conv2d::winograd {

Products::Products(const Layer& layer, const FilterPanels& panels, const PanelLists& lists,
                   const Tiling& tiling, int64_t tiles, Reservation& scratch)
    : layer_(layer),
      panels_(panels),
      lists_(lists),
      mode_(tiling.mode_for(tiles)),
      filter_(layer, panels, lists, mode_ == FilterMode::kStored ? transformed_bytes(panels) : 0),
      input_pitches_{odd_lines(tiling.block_tiles * tiling.tile_pitch), tiling.tile_pitch,
                     layer.kernels.lanes},
      result_pitch_(odd_lines(tiling.block_tiles * panels.panel_width())),
      inputs_(scratch.reserve<float>({kPoints, input_pitches_.point})),
      taps_(scratch.reserve<float>({panels.part_words()})),
      filter_row_(
          scratch.reserve<float>({kSide, odd_lines(panels.chunk_words() * panels.panel_width())})),
      results_(scratch.reserve<float>({kPoints, result_pitch_})) {
  if (mode_ != FilterMode::kInRegisters) return;
  const int64_t point = FourTiles::kCount * layer.kernels.lanes;
  input_pitches_ = {.point = point, .tile = layer.kernels.lanes, .vector = kPoints * point};
}

// A stored transform is [group][panel][point][input channel][output channel].
int64_t Products::stored_offset(int64_t group, Range channels) const {
  return kPoints / 9 * panels_.offset({group, channels, {}});
}

void Products::pack(const std::byte* filter, int64_t part, std::byte* packed,
                    std::byte* scratch) const {
  const float* const taps = filter_.pack(filter, part, packed, taps_.in(scratch));
  if (mode_ != FilterMode::kStored) return;
  const auto [group, channels, inputs] = panels_.part(part);
  const int64_t width = panels_.width_of(channels), pitch = layer_.inputs * width;
  float* const out =
      reinterpret_cast<float*>(packed) + stored_offset(group, channels) + inputs.begin * width;
  for (int row = 0; row < kSide; ++row) {
    layer_.kernels.winograd->filter(taps, inputs.size() * width, row, out + row * kSide * pitch,
                                    pitch);
  }
}

void Products::multiply(const Operands& operands, const Task& task, std::byte* scratch) const {
  if (mode_ == FilterMode::kStored) return multiply_stored(operands.packed, task, scratch);
  const Operands plain = filter_.with_plain_filter(operands);
  for (int64_t index = 0; index < panels_.chunks(); ++index) {
    const FilterPanels::Part part = panels_.part_at(task.group, task.channels.begin, index);
    const Chunk chunk{.inputs = part.words,
                      .taps = panels_.fetch(plain, part, taps_.in(scratch)),
                      .width = panels_.width_of(part.channels),
                      .next = panels_.upcoming_after(plain, part, task.item_channels,
                                                     FilterPanels::Order::kChunksInnermost)};
    if (!layer_.packed) lists_.include(part, chunk.taps, scratch);
    if (mode_ == FilterMode::kInRegisters) {
      multiply_in_registers(chunk, scratch);
    } else {
      multiply_in_cache(chunk, task.tiles, scratch);
    }
  }
}

void Products::multiply_stored(const std::byte* packed, const Task& task,
                               std::byte* scratch) const {
  const float* const filter =
      reinterpret_cast<const float*>(packed) + stored_offset(task.group, task.channels);
  const int64_t width = panels_.width_of(task.channels), step = layer_.inputs * width;
  // Short products go through all the points tile by tile, and so fetch a whole panel ahead.
  const bool is_short = gemm::runs_tile_by_tile(task.tiles, layer_.inputs);
  multiply_points({0, kPoints}, task.tiles, {0, layer_.inputs},
                  {filter, width, {filter + (is_short ? kPoints : 1) * step, kPoints * step * 4}},
                  step, scratch);
}

// Each row of six points is transformed just before its products.
void Products::multiply_in_cache(const Chunk& chunk, int64_t tiles, std::byte* scratch) const {
  float* const transformed = filter_row_.in(scratch);
  const int64_t size = chunk.inputs.size() * chunk.width, pitch = odd_lines(size);
  for (int64_t row = 0; row < kSide; ++row) {
    layer_.kernels.winograd->filter(chunk.taps, size, row, transformed, pitch);
    multiply_points({row * kSide, (row + 1) * kSide}, tiles, chunk.inputs,
                    {transformed, chunk.width, chunk.next.part(kSide, row)}, pitch, scratch);
  }
}

void Products::multiply_in_registers(const Chunk& chunk, std::byte* scratch) const {
  const int64_t steps = kSide * chunk.width / layer_.kernels.lanes * chunk.inputs.size();
  gemm::Prefetcher prefetcher(chunk.next, steps * gemm::kUnroll, 2 * kCacheLine, chunk.taps);
  layer_.kernels.winograd->multiply_four({inputs_.in(scratch), chunk.inputs, chunk.taps,
                                          chunk.width, results_.in(scratch), result_pitch_,
                                          prefetcher.take(0)});
}

// Adds the products of a range of input channels to those of the channels before it.
void Products::multiply_points(Range points, int64_t tiles, Range inputs, const gemm::Panel& panel,
                               int64_t panel_step, std::byte* scratch) const {
  float* const results = results_.in(scratch) + points.begin * result_pitch_;
  multiply_series(panels_.kernel(),
                  inputs_.in(scratch) + points.begin * input_pitches_.point + inputs.begin,
                  input_pitches_.tile, tiles, inputs.size(), panel,
                  {.data = results,
                   .pitch = panel.width,
                   .partial = inputs.begin > 0 ? results : nullptr,
                   .partial_pitch = panel.width},
                  {points.size(), input_pitches_.point, panel_step, result_pitch_});
}

}  // namespace tilework::conv2d::winograd
