// The register tiles of a block of pixels, for the GEMM's listed kernels.
#pragma once

#include <span>

#include "cpu/gemm/panel.h"
#include "ops/conv/cpu/layer.h"

namespace tilework::conv2d {

// In words: from one output to the next, and from one tap to the next.
struct Steps {
  int64_t row, column, tap_row, tap_column;
};

// The tiles of a block of pixels. A tile's pixels may lie across the ends of rows, and it skips the
// taps that lie in padding for all of them.
class TileList {
 public:
  // The most tiles that a block of this many pixels is cut into.
  static int64_t capacity(int64_t pixels) { return ceil_div(pixels, kLeastCut - 1); }

  // Whether tiles are cut where the live taps change along a row, so that they skip all padding.
  static bool cuts_at_padding(const Axis& columns);

  TileList(const Axis& rows, const Axis& columns, Block block, Steps steps, ListedTile* storage);

  // `a` is the first tap of the block's first pixel. The panel has the first `tap_rows` rows.
  void multiply(const gemm::Kernel& kernel, const float* a, int64_t tap_rows, int64_t words,
                const gemm::Panel& panel, const TileOutput& out) const;

 private:
  static constexpr int64_t kLeastCut = 4;  // a tile of fewer rows waits on the latency of its FMAs

  std::span<ListedTile> tiles_;
  Steps steps_;
  int64_t tap_columns_;
  int64_t live_taps_;  // of all the tiles
};

}  // namespace tilework::conv2d
