// What the wgmma kernel is launched with, and the order of work that all of its warps keep to.
#pragma once

#include "cuda/divisor.h"
#include "cuda/hopper/tensor_map.cuh"
#include "cuda/launch.cuh"
#include "ops/conv/cuda/hopper/tiling.h"

namespace tilework::conv2d::on_gpu::hopper {

// A block's tile.
struct Corner {
  int position, group, channel;  // within the group
};

struct Position {
  int sample, row, column;
};

// One stage of x.
struct Stage {
  int input;  // the first of its block, within the group
  int row_view, column_view;
  bool last;  // of this block's share of the sum
};

struct Parameters {
  CUtensorMap filter_map, image_map;
  Geometry geometry;
  Product product;
  Tiling tiling;
  Pointers data;
  int batch, tiles, clusters, box_positions;
  int plane_pack, store_pack;  // in elements
  bool along_channels;
  cuda::Divisor<int32_t> splits, channel_tiles, groups, rows, columns, row_views, column_views;

  __device__ int split() const { return splits.divide(static_cast<int>(blockIdx.x)).remainder; }

  __device__ Position locate(int position) const {
    const auto across = columns.divide(position), down = rows.divide(across.quotient);
    return {down.quotient, down.remainder, across.remainder};
  }

  // Blocks that run together take the channels of the same positions, and so share x in L2.
  template <class Body>
  __device__ void for_each_tile(const Body& body) const {
    TILEWORK_UNROLL_NONE
    for (int tile = splits.divide(static_cast<int>(blockIdx.x)).quotient; tile < tiles;
         tile += clusters) {
      const auto across = channel_tiles.divide(tile), group = groups.divide(across.quotient);
      body(Corner{group.quotient * tiling.positions, group.remainder,
                  across.remainder * tiling.channels});
    }
  }

  template <class Body>
  __device__ void for_each_stage(const Body& body) const {
    const int end = splits.divide((split() + 1) * tiling.stages).quotient;
    TILEWORK_UNROLL_NONE
    for (int stage = splits.divide(split() * tiling.stages).quotient; stage < end; ++stage) {
      const auto across = column_views.divide(stage), down = row_views.divide(across.quotient);
      body(Stage{down.quotient * product.block_inputs, down.remainder, across.remainder,
                 stage + 1 == end});
    }
  }
};

// What the filter's loader tells the consumers with each of its stages: one tap of one stage of x.
struct Step {
  enum Ends : uint8_t { kStage = 1, kChain = 2, kTile = 4 };

  uint16_t shift;  // in positions
  uint8_t depth;   // the products to do, of 32 bytes each
  uint8_t ends;
};

using KernelFunction = void (*)(Parameters);

// In a file for each type, to share out the compiling and the loading.
template <class T>
KernelFunction kernel_for(size_t tile);

}  // namespace tilework::conv2d::on_gpu::hopper
