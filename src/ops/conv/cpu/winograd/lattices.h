// Numbers the tiles of a batch, and maps them to the pixels of the images.
//
// A dilated layer is several plain ones, each on the lattice of every dilation-th pixel. A layer
// without dilation has one lattice. Tiles are numbered [sample][lattice][row][column].
#pragma once

#include <deque>

#include "ops/conv/cpu/channel_tiles.h"
#include "ops/conv/cpu/winograd/tiling.h"

namespace tilework::conv2d::winograd {

struct Lattice {
  // The lattice whose first output is at that row and column of the whole layer's.
  Lattice(const Layer& whole, const FilterPanels& panels, int64_t row_phase, int64_t column_phase);

  // Points the whole layer's operands at this lattice.
  Operands shift(Operands operands) const {
    operands.x += x_offset;
    operands.y += y_offset;
    if (layer.has_residual) operands.residual += residual_offset;
    return operands;
  }

  Layer layer;  // without dilation
  int64_t x_offset, y_offset, residual_offset;
  ChannelTiles direct;  // for the tiles that the transform cannot compute precisely enough
};

// A rectangle of tiles in one lattice of one sample.
struct Patch {
  const Lattice* lattice;
  Block block;    // its outputs
  int64_t first;  // its first tile, within the work item
  int64_t tile_rows, tile_columns;
};

class Lattices {
 public:
  // Reserves the scratch memory of the direct tiles.
  Lattices(const Layer& layer, const FilterPanels& panels, const Tiling& tiling,
           Reservation& scratch);

  // Calls body(patch) for rectangles that together make up that range of tiles.
  template <class Body>
  void for_each_patch(Range tiles, const Body& body) const {
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const Patch patch = patch_at(tile, tiles);
      body(patch);
      tile += patch.tile_rows * patch.tile_columns;
    }
  }

 private:
  Patch patch_at(int64_t tile, Range tiles) const;

  int64_t rows_, columns_;        // of tiles in each lattice
  std::deque<Lattice> lattices_;  // they must not move
};

}  // namespace tilework::conv2d::winograd
