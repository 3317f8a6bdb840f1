// Decides whether F(4x4, 3x3) suits a layer, how it is tiled, and how many cycles it takes.
#pragma once

#include "ops/conv/cpu/filter_panels.h"

namespace tilework::conv2d::winograd {

inline constexpr int64_t kTile = 4;  // outputs along each side of a tile
inline constexpr int64_t kSide = 6;  // and inputs
inline constexpr int64_t kPoints = kSide * kSide;

// When the filter is transformed. All three give the same bits.
enum class FilterMode : uint8_t {
  kStored,       // once, into a packed filter of four times the size
  kInCache,      // on each use, a chunk at a time, where few tiles share it
  kInRegisters,  // on each use, within the products, where there are at most four tiles
};

FilterPanels panels_for(const Layer& layer);

// Of the whole filter in f32, at 36 points for each nine taps.
inline int64_t transformed_bytes(const FilterPanels& panels) {
  return saturating_product({panels.packed_words(), kPoints / 9, sizeof(float)});
}

// It depends on one sample only, so that the batch size cannot change the choice of algorithm.
struct Tiling {
  Tiling(const Layer& layer, const FilterPanels& panels);

  // For a whole batch, which may have too many tiles for the registers.
  FilterMode mode_for(int64_t tiles) const {
    return mode == FilterMode::kInRegisters && tiles > FourTiles::kCount ? FilterMode::kInCache
                                                                         : mode;
  }

  int64_t rows, columns;  // of tiles in a lattice
  int64_t per_sample;
  int64_t tile_pitch;   // of a transformed input tile
  int64_t block_tiles;  // the most that a work item has
  FilterMode mode;

  // Cycles for one group: a tile's products with a panel and their outputs, a tile's inputs, and a
  // panel's transform.
  double tile_and_panel, tile, transform_panel;
};

// The cycles for one sample, or nothing if the algorithm cannot compute this layer.
std::optional<double> estimate(const Layer& layer);

}  // namespace tilework::conv2d::winograd
