#include "cpu/gemm/panel.h"

#include "core/workspace.h"

namespace tilework::cpu::gemm {

Upcoming Upcoming::of(const Source& matrix, int64_t rows, int64_t columns) {
  const int64_t bytes = size_of(matrix.type);
  if (matrix.row_stride == bytes) return {matrix.data, rows * bytes, columns, matrix.column_stride};
  if (matrix.column_stride == bytes) return {matrix.data, columns * bytes, rows, matrix.row_stride};
  return {};
}

Upcoming Upcoming::part(int64_t count, int64_t index) const {
  if (data == nullptr) return {};
  const auto* const first = static_cast<const std::byte*>(data);
  if (runs == 1) {
    const Range bytes = share(run_bytes, count, index);
    return {first + bytes.begin, bytes.size()};
  }
  const Range some = share(runs, count, index);
  return {first + some.begin * run_stride, run_bytes, some.size(), run_stride};
}

Prefetcher::Prefetcher(const Upcoming& next, int64_t steps, int64_t most, const void* idle)
    : ahead_{.next = reinterpret_cast<uintptr_t>(idle)} {
  if (next.data == nullptr || next.run_bytes == 0 || steps < kUnroll) return;
  ahead_.next = reinterpret_cast<uintptr_t>(next.data);
  int64_t run = next.run_bytes;
  if (next.runs > 1 && next.run_stride != run) {
    if (next.run_stride < run) return;
    // A run that starts inside a cache line ends in one more.
    if ((ahead_.next | next.run_stride) % kCacheLine != 0) run += kCacheLine;
    ahead_.run_end = ahead_.next + run;
    ahead_.gap = next.run_stride - run;
    ahead_.run_stride = next.run_stride;
  }
  ahead_.step = std::min(most, ceil_div(run * next.runs * kUnroll, steps));
}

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
  Prefetcher fetch(panel, series.count * tiles.count * depth);
  StridedOperands in{.a_pitch = pitch, .b = panel.words, .depth = depth};

  if (series.count > 1 && runs_tile_by_tile(rows, depth)) {
    in.tiles = series.count;
    in.a_step = series.a_step;
    in.b_step = series.panel_step;
    in.column_step = series.output_step;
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
