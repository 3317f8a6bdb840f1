#include "ops/conv2d/cpu/channel_tiles.h"

#include "ops/conv2d/cpu/epilogue.h"

namespace tilework::conv2d {
namespace {

bool has_staged_form(const Layer& layer, bool paired) {
  const bool words = paired || layer.type == DataType::kF32;
  return words && layer.x.channel == layer.bytes() && layer.x.row % 4 == 0 &&
         layer.x.column % 4 == 0 && !layer.rows.padded() && !layer.columns.padded();
}

Range live_taps(const Axis& axis, Range interior, Range outputs) {
  const bool any_interior =
      std::max(outputs.begin, interior.begin) < std::min(outputs.end, interior.end);
  return any_interior ? Range{0, axis.taps} : axis.live_taps(outputs);
}

}  // namespace

ChannelTiles::ChannelTiles(const Layer& layer, const FilterPanels& panels)
    : layer_(&layer),
      panels_(panels),
      interior_rows_(layer.rows.interior()),
      interior_columns_(layer.columns.interior()),
      in_place_(has_staged_form(layer, panels.paired())),
      pitch_(unaliased_pitch(panels.chunk_words())) {}

int64_t ChannelTiles::input_words(const BlockLimit& limit) const {
  return saturating_product({Window(*layer_, limit.block()).pixels(), pitch_});
}

void ChannelTiles::book(Booking& scratch, const BlockLimit& limit, int64_t most_channels) {
  const int64_t channels = round_up(most_channels, panels_.panel_width());
  tiles_ = scratch.book<Tile>({ceil_div(limit.pixels(), kTileRows)});
  if (!in_place_) window_ = scratch.book<float>({input_words(limit)});
  if (!layer_->packed) panel_ = scratch.book<float>({panels_.part_words()});
  bias_ = scratch.book<float>({channels});
  sums_ = scratch.book<float>(
      {limit.pixels(), panels_.chunks() > 1 ? channels : panels_.panel_width()});
}

ChannelTiles::Steps ChannelTiles::steps_in(const Window& window) const {
  const Layer& layer = *layer_;
  if (in_place_) {
    const int64_t row = layer.x.row / 4;
    const int64_t column = layer.x.column / 4;
    return {layer.rows.stride * row, layer.columns.stride * column, layer.rows.dilation * row,
            layer.columns.dilation * column};
  }
  const int64_t row = window.columns.size() * pitch_;
  return {window.rows.output_step * row, window.columns.output_step * pitch_,
          window.rows.tap_step * row, window.columns.tap_step * pitch_};
}

std::span<const ChannelTiles::Tile> ChannelTiles::lay_tiles(const Block& block, const Steps& steps,
                                                            Tile* tiles) const {
  // Tiles of even size: a last one of a pixel or two would wait on the latency of its FMAs.
  const int64_t count = ceil_div(block.pixels(), kTileRows);
  const int64_t smaller = block.pixels() / count;
  const int64_t larger_count = block.pixels() % count;
  const int64_t width = block.columns.size();
  int64_t pixel = 0, row = 0, column = 0;
  for (int64_t i = 0; i < count; ++i) {
    Tile& tile = tiles[i];
    const int64_t size = smaller + (i < larger_count ? 1 : 0);
    tile.pixels = {pixel, pixel + size};
    pixel += size;
    Range rows{block.rows.begin + row, 0};
    const Range columns = column + size > width ? block.columns
                                                : Range{block.columns.begin + column,
                                                        block.columns.begin + column + size};
    for (int64_t j = 0; j < size; ++j) {
      tile.offsets[j] = row * steps.row + column * steps.column;
      rows.end = block.rows.begin + row + 1;
      if (++column == width) {
        column = 0;
        ++row;
      }
    }
    tile.tap_rows = live_taps(layer_->rows, interior_rows_, rows);
    tile.tap_columns = live_taps(layer_->columns, interior_columns_, columns);
    const int64_t skipped =
        tile.tap_rows.begin * steps.tap_row + tile.tap_columns.begin * steps.tap_column;
    for (int64_t j = 0; j < size; ++j) tile.offsets[j] += skipped;
  }
  return {tiles, static_cast<size_t>(count)};
}

void ChannelTiles::multiply(std::span<const Tile> tiles, const Steps& steps, const float* input,
                            const FilterPanels::Part& part, const float* panel,
                            const float* next_panel, const TileOutput& out) const {
  const auto& kernels = layer_->kernels.gemm->panel[panels_.paired() ? 1 : 0];
  const int64_t words = part.words.size();
  const int64_t width = panels_.width_of(part.channels);
  const int64_t vectors = width / layer_->kernels.lanes;
  const int64_t tap_words = words * width;
  const int64_t quarter = layer_->taps() * tap_words / 4;
  const bool fold_columns = steps.tap_column == words;  // a row of taps is one run of words
  PanelOperands in{.a_inner_step = steps.tap_column,
                   .a_outer_step = steps.tap_row,
                   .b_outer_step = layer_->columns.taps * tap_words};
  int64_t left = std::ssize(tiles);
  for (const Tile& tile : tiles) {
    for (int64_t j = 0; j < tile.pixels.size(); ++j) in.a[j] = input + tile.offsets[j];
    in.b = panel + tile.tap_rows.begin * in.b_outer_step + tile.tap_columns.begin * tap_words;
    in.outer = tile.tap_rows.size();
    in.inner = fold_columns ? 1 : tile.tap_columns.size();
    in.depth = fold_columns ? tile.tap_columns.size() * words : words;
    // The last four tiles each fetch a quarter of the next panel.
    in.ahead = left <= 4 && next_panel != nullptr ? next_panel + (4 - left) * quarter : in.b;
    --left;
    kernels[tile.pixels.size() - 1][vectors - 1](in, shifted(out, tile.pixels.begin, 0));
  }
}

void ChannelTiles::compute(const Operands& operands, const Grid::Item& item,
                           std::byte* scratch) const {
  const Layer& layer = *layer_;
  const Block& block = item.block;
  const Window window(layer, block);
  const Steps steps = steps_in(window);
  const std::span<const Tile> tiles = lay_tiles(block, steps, tiles_.in(scratch));
  const int64_t base = item.group * layer.outputs;
  const int64_t panel_width = panels_.panel_width();
  const bool may_store_directly = layer.stores_directly(&Strides::channel) && layer.flat(block);
  stage_bias(layer, operands, {base + item.channels.begin, base + item.channels.end},
             bias_.in(scratch));
  if (!in_place_) zero_padding(layer, window, window_.in(scratch), pitch_);

  const auto part_at = [&](int64_t channel, int64_t chunk) {
    return FilterPanels::Part{item.group,
                              {channel, std::min(channel + panel_width, item.channels.end)},
                              piece(panels_.words(), panels_.chunk_words(), chunk)};
  };
  const int64_t chunks = panels_.chunks();
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const Range words = piece(panels_.words(), panels_.chunk_words(), chunk);
    const int64_t first_input =
        item.group * layer.inputs + words.begin * (panels_.paired() ? 2 : 1);
    const std::byte* x = operands.x + layer.x.offset(block.sample, first_input, 0, 0);
    const float* input = window_.in(scratch);
    if (in_place_) {
      input = reinterpret_cast<const float*>(
          x + layer.x.offset(0, 0, window.rows.first.start, window.columns.first.start));
    } else {
      stage_window(layer, window, {x, words.size(), panels_.paired(), window_.in(scratch), pitch_});
    }

    for (int64_t channel = item.channels.begin; channel < item.channels.end;
         channel += panel_width) {
      const FilterPanels::Part part = part_at(channel, chunk);
      const int64_t width = panels_.width_of(part.channels);
      const int64_t done = channel - item.channels.begin;
      float* const sums = sums_.in(scratch) + (chunks > 1 ? done * block.pixels() : 0);
      const bool last = chunk + 1 == chunks;
      const bool direct = last && may_store_directly && width == part.channels.size();
      TileOutput out{.data = sums,
                     .pitch = width,
                     .column_bias = chunk == 0 ? bias_.in(scratch) + done : nullptr,
                     .partial = chunk > 0 ? sums : nullptr,
                     .partial_pitch = width};
      if (direct) aim_at_y(layer, operands, block, base + channel, &Strides::column, out);

      const float* next = nullptr;
      if (operands.packed != nullptr && part.channels.end < item.channels.end) {
        next = operands.packed + panels_.offset(part_at(part.channels.end, chunk));
      } else if (operands.packed != nullptr && !last) {
        next = operands.packed + panels_.offset(part_at(item.channels.begin, chunk + 1));
      }
      multiply(tiles, steps, input, part, panels_.fetch(operands, part, panel_.in(scratch)), next,
               out);
      if (last && !direct) {
        finish_by_pixel(layer, operands, block, {base + channel, base + part.channels.end}, sums,
                        width);
      }
    }
  }
}

}  // namespace tilework::conv2d
