#include "cpu/gemm/panel.h"

namespace tilework::cpu::gemm {

void multiply_rows(const Kernel& kernel, const Word* a, int64_t pitch, int64_t rows, int64_t depth,
                   const Panel& panel, const TileOutput& out) {
  multiply_series(kernel, a, pitch, rows, depth, panel, out, {1, 0, 0, 0});
}

void multiply_series(const Kernel& kernel, const Word* a, int64_t pitch, int64_t rows,
                     int64_t depth, const Panel& panel, const TileOutput& out,
                     const Series& series) {
  const EvenTiles tiles(rows);
  const int64_t vectors = panel.width / kernel.lanes;
  const auto tile = [&](int64_t size) { return kernel.strided[size - 1][vectors - 1]; };
  const int64_t steps = tiles.count * depth;
  const int64_t fetch_step = Prefetcher::step(panel.width, depth, steps);
  StridedOperands in{.a_pitch = pitch, .b = panel.words, .depth = depth};

  // Where products are short or one tile high, a call runs one tile through the whole series.
  if (series.count > 1 && (tiles.count == 1 || depth <= 32)) {
    in.tiles = series.count;
    in.a_step = series.a_step;
    in.b_step = series.panel_step;
    in.column_step = series.output_step;
    Prefetcher fetch(panel, fetch_step);
    for (int64_t i = 0, row = 0; i < tiles.count; ++i) {
      const int64_t size = tiles.rows + (i < tiles.larger ? 1 : 0);
      in.a = a + row * pitch;
      in.ahead = fetch.take(series.count * depth);
      tile(size)(in, out.shifted(row, 0));
      row += size;
    }
    return;
  }

  for (int64_t i = 0; i < series.count; ++i, in.b += series.panel_step) {
    const Word* next = i + 1 < series.count ? in.b + series.panel_step : panel.next;
    Prefetcher fetch({in.b, panel.width, next}, fetch_step);
    const auto run = [&](int64_t first, int64_t size, int64_t count) {
      if (count == 0) return;
      in.a = a + i * series.a_step + first * pitch;
      in.tiles = count;
      in.a_step = size * pitch;
      in.row_step = size;
      in.ahead = fetch.take(count * depth);
      tile(size)(in, out.shifted(first, i * series.output_step));
    };
    run(0, tiles.rows + 1, tiles.larger);
    run(tiles.larger * (tiles.rows + 1), tiles.rows, tiles.count - tiles.larger);
  }
}

}  // namespace tilework::cpu::gemm
