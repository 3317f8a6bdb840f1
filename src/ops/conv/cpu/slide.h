// What the algorithms share whose tiles slide a line of taps along one axis.
#pragma once

#include "ops/conv/cpu/window.h"

namespace tilework::conv2d {

// A wider tile is only worth it where it wastes no more of the row.
inline int tile_pixels(int64_t width) { return round_up(width, 7) < round_up(width, 8) ? 7 : 8; }

// Runs one row of outputs: the tiles that touch an edge one by one, and the others together.
inline void slide_row(const SlideKernels& kernels, Slide row, const Axis& axis, Range columns,
                      int64_t interior_end, bool padded) {
  const int64_t span = kernels.taps > 1 ? axis.stride : 1;  // input columns for each output
  for (int64_t first = columns.begin; first < columns.end;) {
    const int64_t start = axis.position(first, 0);
    int64_t whole = columns.end - first;
    if (!padded) whole = start < 0 ? 0 : std::min(whole, interior_end - first);
    row.tiles = std::max<int64_t>(whole / kernels.pixels, 1);
    if (whole >= kernels.pixels) {
      kernels.interior(row);
    } else {
      row.pixels = std::min<int64_t>(kernels.pixels, columns.end - first);
      const int64_t needed = (row.pixels - 1) * span + kernels.taps;
      const Range live = padded ? Range{0, needed} : Run{start, 1, needed}.inside(axis.input);
      row.live_columns = (1U << live.end) - (1U << live.begin);
      kernels.edge(row);
    }
    const int64_t done = row.tiles * kernels.pixels;
    first += done;
    row.ahead += row.tiles * row.vectors * row.ahead_lines * kCacheLine;
    row.x += done * row.output_stride;
    row.y += done * row.y_pixel_stride;
    if (row.residual != nullptr) row.residual += done * row.residual_pixel_stride;
  }
}

}  // namespace tilework::conv2d
