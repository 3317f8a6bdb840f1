// Multiplies rows of words by one packed panel, a register tile of up to six rows at a time.
#pragma once

#include "cpu/gemm/kernel.h"

namespace tilework::cpu::gemm {

// Runs of bytes to prefetch: mostly weights, packed or as the caller has them.
struct Upcoming {
  const void* data = nullptr;
  int64_t run_bytes = 0;
  int64_t runs = 1, run_stride = 0;

  // Those of a matrix, if either of its axes is contiguous.
  static Upcoming of(const Source& matrix, int64_t rows, int64_t columns);

  // One of `count` even parts.
  Upcoming part(int64_t count, int64_t index) const;
};

struct Panel {
  const Word* words;
  int64_t width;  // in whole vectors' lanes
  Upcoming next;  // prefetched meanwhile
};

// Row r of the left side is `depth` words at a + r * pitch.
void multiply_rows(const Kernel& kernel, const Word* a, int64_t pitch, int64_t rows, int64_t depth,
                   const Panel& panel, const TileOutput& out);

// A series of such products. Each step is in words, from one product to the next.
struct Series {
  int64_t count, a_step, panel_step, output_step;
};

// Where products are short or one tile high, each tile runs through the whole series in one call.
constexpr bool runs_tile_by_tile(int64_t rows, int64_t depth) {
  return rows <= kTileRows || depth <= 32;
}

// `panel.next` is prefetched over the whole series.
void multiply_series(const Kernel& kernel, const Word* a, int64_t pitch, int64_t rows,
                     int64_t depth, const Panel& panel, const TileOutput& out,
                     const Series& series);

// Tiles of even size: a last one of a row or two would wait on the latency of its FMAs.
struct EvenTiles {
  explicit EvenTiles(int64_t total)
      : count(ceil_div(total, kTileRows)), rows(total / count), larger(total % count) {}

  int64_t count, rows;
  int64_t larger;  // the first tiles, which have one row more
};

// Spreads a prefetch over several calls of the kernels.
class Prefetcher {
 public:
  // Over `steps` steps of tiles that can fetch `most` bytes in kUnroll of them. Where nothing is
  // upcoming, they touch `idle`.
  Prefetcher(const Upcoming& next, int64_t steps, int64_t most, const void* idle);
  Prefetcher(const Panel& panel, int64_t steps)
      : Prefetcher(panel.next, steps, panel.width * 4, panel.words) {}

  Lookahead take(int64_t steps) {
    const Lookahead taken = ahead_;
    ahead_.next += steps / kUnroll * ahead_.step;
    for (; ahead_.next >= ahead_.run_end; ahead_.run_end += ahead_.run_stride)
      ahead_.next += ahead_.gap;
    return taken;
  }

 private:
  Lookahead ahead_;
};

}  // namespace tilework::cpu::gemm
