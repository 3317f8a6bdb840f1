// Direct convolution of a block of pixels by register tiles of six pixels by a panel of channels.
//
// Input values are broadcast, so a tile's pixels may lie anywhere, across the ends of rows too.
// They are read from x where it already has the staged form, and else from a padded window. A tile
// skips the taps that lie in padding for all its pixels.
#pragma once

#include "core/workspace.h"
#include "ops/conv2d/cpu/filter_panels.h"
#include "ops/conv2d/cpu/grid.h"
#include "ops/conv2d/cpu/window.h"

namespace tilework::conv2d {

class ChannelTiles {
 public:
  // `layer` must outlive this object.
  ChannelTiles(const Layer& layer, const FilterPanels& panels);

  bool reads_in_place() const { return in_place_; }

  // The words that a block's input occupies in cache.
  int64_t input_words(const BlockLimit& limit) const;

  void book(Booking& scratch, const BlockLimit& limit, int64_t most_channels);

  // The item's channels must begin at a panel.
  void compute(const Operands& operands, const Grid::Item& item, std::byte* scratch) const;

 private:
  struct Tile {
    Range pixels;  // in the block
    Range tap_rows, tap_columns;
    std::array<int64_t, kTileRows> offsets;  // of each pixel's first live tap
  };

  // In words: from one output to the next, and from one tap to the next.
  struct Steps {
    int64_t row, column, tap_row, tap_column;
  };

  Steps steps_in(const Window& window) const;
  std::span<const Tile> lay_tiles(const Block& block, const Steps& steps, Tile* tiles) const;
  void multiply(std::span<const Tile> tiles, const Steps& steps, const float* input,
                const FilterPanels::Part& part, const float* panel, const float* next_panel,
                const TileOutput& out) const;

  const Layer* layer_;
  FilterPanels panels_;
  Range interior_rows_, interior_columns_;
  bool in_place_;
  int64_t pitch_;  // of a staged pixel
  Slot<Tile> tiles_;
  Slot<float> window_, panel_, bias_, sums_;
};

}  // namespace tilework::conv2d
