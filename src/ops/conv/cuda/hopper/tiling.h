// The ways to cut a product into blocks, and how a block then divides its shared memory.
#pragma once

#include <string>
#include <vector>

#include "ops/conv/cuda/hopper/product.h"

namespace tilework::conv2d::on_gpu::hopper {

// Two warpgroups multiply. Of the other two, one warp loads the filter and the rest load x.
inline constexpr int kWarpgroup = 128, kConsumers = 2, kThreads = 4 * kWarpgroup, kImageWarps = 7;

// What a consumer keeps in its registers: up to 128 sums in each thread, or 64 twice for f32.
struct Tile {
  int bands, positions;

  constexpr int sums() const { return bands * positions / 2; }
};

inline constexpr std::array<Tile, 5> kTiles{{{1, 32}, {1, 64}, {1, 128}, {1, 256}, {2, 128}}};

inline constexpr int kMostStages = 8;

// Sums go to y through a slab of one band by this many positions.
inline constexpr int kSlabPositions = 64;

// Offsets in shared memory. The filter's stages come first.
struct SharedLayout {
  int filter_stages, filter_stage_bytes;
  int image, image_stages, image_stage_bytes;
  int slabs, slab_bytes;
  int pixels;   // where each slab's positions lie in y and in the residual
  int windows;  // the terms of an unfolded window
  int barriers, steps;
  int bytes;
};

struct Tiling {
  size_t tile;
  bool stacked;  // the consumers share their positions, or else their channels
  Sweep rows, columns;
  int splits;  // blocks of a cluster, which share a tile's sum
  bool wide;   // the slab holds f32, since more is done to it

  int channels, positions;  // of a block
  int staged;               // positions in a stage of x, with the halo
  int boxes;                // TMA's copies for each stage
  int stages;               // of x in a whole sum: blocks of inputs times views
  int64_t channel_tiles, tiles;
  Loader loader;  // if x is aligned
  SharedLayout shared;

  int box_positions() const { return shared.image_stage_bytes / cuda::kRowBytes / boxes; }

  // The elements of x that Loader::kPlanes copies at once.
  static int plane_pack(const Geometry& g);

  // The same for the stores to y or the loads of the residual, along y's closest axis.
  int pack_of(const Geometry& g, const Product& product, const ImageStrides& strides) const;

  std::string name() const;
};

// All that fit.
std::vector<Tiling> tilings_of(const Geometry& g, const Product& product, bool has_residual,
                               int multiprocessors);

}  // namespace tilework::conv2d::on_gpu::hopper
