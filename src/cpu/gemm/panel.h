// Multiplies rows of words by one packed panel, a register tile of up to six rows at a time.
#pragma once

#include "cpu/gemm/kernel.h"

namespace tilework::cpu::gemm {

struct Panel {
  const Word* words;
  int64_t width;     // in whole vectors' lanes
  const Word* next;  // a panel of this size to prefetch meanwhile, or null
};

// Row r of the left side is `depth` words at a + r * pitch.
void multiply_rows(const Kernel& kernel, const Word* a, int64_t pitch, int64_t rows, int64_t depth,
                   const Panel& panel, const TileOutput& out);

// A series of such products. Each step is in words, from one product to the next.
struct Series {
  int64_t count, a_step, panel_step, output_step;
};

// Each panel is prefetched during the product before it, and `panel.next` during the last.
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

// Prefetches the next panel over several calls of the kernels.
class Prefetcher {
 public:
  // Spreads `depth` rows over `steps` steps of the tiles, as far as the kernels can.
  static int64_t step(int64_t width, int64_t depth, int64_t steps) {
    return steps <= depth * kUnroll ? width * 4 : ceil_div(depth * width * 4 * kUnroll, steps);
  }

  Prefetcher(const Panel& panel, int64_t step)
      : ahead_(panel.next != nullptr ? Lookahead{panel.next, step} : Lookahead{panel.words, 0}) {}

  Lookahead take(int64_t steps) {
    const Lookahead taken = ahead_;
    ahead_.next = static_cast<const char*>(taken.next) + steps / kUnroll * taken.step;
    return taken;
  }

 private:
  Lookahead ahead_;
};

}  // namespace tilework::cpu::gemm
