// Decides whether F(4, r) along one axis suits a layer, how it is cut into blocks of lines, and how
// many cycles it takes. A line is the four outputs of one tile.
#pragma once

#include "ops/conv/cpu/filter_panels.h"
#include "ops/conv/cpu/grid.h"

namespace tilework::conv2d::winograd_1d {

inline constexpr int64_t kTile = 4;
inline constexpr int64_t kStagedChannels = 32;

// A pair of things about rows and columns as {along, across}, or the converse.
template <class T>
std::pair<T, T> oriented(bool down, T first, T second) {
  return down ? std::pair(first, second) : std::pair(second, first);
}

struct Tiling {
  Tiling(const Layer& layer, const FilterPanels& panels, bool down);

  // The outputs of a block that counts lines along the transformed axis.
  Block in_pixels(Block block) const;

  // Transformed inputs are [point][tile][phase][position across][input channel].
  int64_t phase_pitch(const Block& block) const;
  int64_t point_pitch(const Block& block) const;

  // The cycles to stream a packed panel once for each of `blocks`.
  double fetch(const Layer& layer, const FilterPanels& panels, int64_t blocks) const;

  bool down;  // the transform runs down the columns
  Axis along, across;
  int64_t phases, taps, points;
  int64_t full_phases;  // the first ones, which have all `taps`
  int64_t products;     // of a line, for each input channel and tap across
  int64_t lines;        // of one sample
  int64_t lanes;
  int64_t pitch;     // of a transformed pixel
  BlockLimit limit;  // in lines

  // Cycles for one group: a line's products with a panel and their outputs, a line's inputs, a
  // panel's transform, and one whole sample.
  double line_and_panel, line, transform_panel, cycles;
};

// Along the faster axis, or nothing if neither suits the transform.
std::optional<Tiling> best_tiling(const Layer& layer, const FilterPanels& panels);

// The cycles for one sample, or nothing if the algorithm cannot compute this layer.
std::optional<double> estimate(const Layer& layer);

}  // namespace tilework::conv2d::winograd_1d
