// Stores a Winograd algorithm's outputs in y, and computes imprecise tiles again.
//
// A transform smears a NaN or an infinity over its tile, and also the rounding error of a value
// that is far larger than the rest. Such a tile is computed again directly.
#pragma once

#include "ops/conv/cpu/channel_tiles.h"
#include "ops/conv/cpu/epilogue.h"

namespace tilework::conv2d {

// Where a transform writes its first output, with the bias added.
struct TileTarget {
  float* data;
  int64_t row_pitch, column_pitch;
  const Activation* activation;
};

// Finishes `item`, which is one panel of whole tiles of the size `tile` but for the image's edges.
// transform(block, target) writes a block of tiles, and says whether they are all precise enough.
// `operands` has the plain filter, for `direct`; `sums` has room for the item.
template <class Transform>
void finish_tiles(const Layer& layer, const Operands& operands, const Grid::Item& item,
                  const BlockLimit& tile, const ChannelTiles& direct, float* sums,
                  std::byte* scratch, const Transform& transform) {
  const Block& block = item.block;
  const int64_t width = round_up(item.channels.size(), layer.kernels.lanes);
  const int64_t base = item.group * layer.outputs;
  const Range channels{base + item.channels.begin, base + item.channels.end};
  const auto through_sums = [&](const Block& part) {
    if (!transform(part, TileTarget{sums, part.columns.size() * width, width, nullptr}))
      return false;
    finish_by_pixel(layer, operands, part, channels, sums, width);
    return true;
  };

  // y may be the residual, which a tile that is computed again must still find there.
  if (layer.stores_directly(&Strides::channel) && !layer.has_residual && width == channels.size()) {
    std::byte* y = operands.y + layer.y.offset(block.sample, channels.begin, block.rows.begin,
                                               block.columns.begin);
    const TileTarget target{reinterpret_cast<float*>(y), layer.y.row / 4, layer.y.column / 4,
                            layer.activation_or_null()};
    if (transform(block, target)) return;
  } else if (through_sums(block)) {
    return;
  }

  for (int64_t row = block.rows.begin; row < block.rows.end; row += tile.rows) {
    for (int64_t column = block.columns.begin; column < block.columns.end; column += tile.columns) {
      const Block part{block.sample,
                       {row, std::min(row + tile.rows, block.rows.end)},
                       {column, std::min(column + tile.columns, block.columns.end)}};
      if (!through_sums(part)) direct.compute(operands, {part, item.group, item.channels}, scratch);
    }
  }
}

}  // namespace tilework::conv2d
