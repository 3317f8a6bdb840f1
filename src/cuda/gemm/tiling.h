// The tiles of the GPU's matrix product, and the choice among them.
//
// For each product of a batch, y[row][column] is the sum over terms of a[row][term]
// b[column][term]. Terms come in chunks of 16 bytes, and a step of the main loop takes four chunks.
#pragma once

#include <array>
#include <span>
#include <string>

#include "core/integer.h"
#include "core/portable.h"

namespace tilework::cuda::gemm {

inline constexpr int kChunkBytes = 16, kStepChunks = 4, kStepBytes = kChunkBytes * kStepChunks;

// After the stages in shared memory, for the loaders' own use.
inline constexpr int kTableBytes = 2 * kStepChunks * 32;

struct Tile {
  int rows, columns;            // of a block
  int warp_rows, warp_columns;  // 64 x 32 leaves half of 128 registers for everything else
  int stages;                   // steps in shared memory
  int resident;                 // blocks that a multiprocessor's registers should hold

  constexpr int threads() const { return rows / warp_rows * (columns / warp_columns) * 32; }
  constexpr int stage_bytes() const { return (rows + columns) * kStepBytes; }
  constexpr int shared_bytes() const { return stages * stage_bytes() + kTableBytes; }
};

inline constexpr std::array<Tile, 5> kTiles{{{128, 128, 64, 32, 3, 2},
                                             {128, 64, 64, 32, 4, 3},
                                             {64, 64, 32, 32, 4, 4},
                                             {128, 32, 32, 32, 4, 4},
                                             {128, 16, 32, 16, 4, 4}}};

// Where a chunk of a step's row lies in shared memory. Eight rows of one chunk, which is what every
// access takes, fall on all 32 banks.
TILEWORK_HOST_DEVICE constexpr int staged_offset(int row, int chunk) {
  return row * kStepBytes + (chunk ^ (row >> 1 & 3)) * kChunkBytes;
}

// What the choice of a tile depends on.
struct Extent {
  int64_t batch, rows, columns;
  int steps;
  int width;       // of an element
  bool gathers_a;  // element by element, instead of by asynchronous copies
};

// Where there are too few tiles to fill the GPU, the steps are split too, and a second kernel adds
// the parts in order.
struct Tiling {
  // The lowest estimate among `tiles`, which are positions in kTiles, or the one named `forced`.
  Tiling(const Extent& extent, std::span<const size_t> tiles, int multiprocessors,
         std::string_view forced);

  size_t tile = 0;
  int splits = 1, split_steps = 0;
  int64_t column_tiles = 0, row_tiles = 0, blocks = 0;

  // Shares the steps among at most this many parts.
  void split(int steps, int parts);

  std::string name() const;
};

}  // namespace tilework::cuda::gemm
