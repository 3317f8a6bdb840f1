// Direct convolution of a block of pixels by register tiles of six pixels by a panel of channels.
//
// Inputs are read from x where it already has the staged form, and else from a padded window.
#pragma once

#include "core/workspace.h"
#include "ops/conv/cpu/filter_panels.h"
#include "ops/conv/cpu/grid.h"
#include "ops/conv/cpu/tile_list.h"
#include "ops/conv/cpu/window.h"

namespace tilework::conv2d {

class ChannelTiles {
 public:
  // `layer` must outlive this object.
  ChannelTiles(const Layer& layer, const FilterPanels& panels);

  bool reads_in_place() const { return in_place_; }

  // The words that a block's input occupies in cache.
  int64_t input_words(const BlockLimit& limit) const;

  void reserve(Reservation& scratch, const BlockLimit& limit, int64_t most_channels);

  // For FilterPanels, between calls of compute().
  float* panel(std::byte* scratch) const { return panel_.in(scratch); }

  // The item's channels must begin at a panel.
  void compute(const Operands& operands, const Grid::Item& item, std::byte* scratch) const;

 private:
  Steps steps_in(const Window& window) const;

  const Layer* layer_;
  FilterPanels panels_;
  bool in_place_;
  int64_t pitch_;  // of a staged pixel
  Slot<ListedTile> tiles_;
  Slot<float> window_, panel_, factor_, bias_, sums_;
};

}  // namespace tilework::conv2d
