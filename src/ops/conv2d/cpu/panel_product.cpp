#include "ops/conv2d/cpu/panel_product.h"

#include "ops/conv2d/cpu/epilogue.h"

namespace tilework::conv2d {
namespace {

// Tiles of even size: a last one of a row or two would wait on the latency of its FMAs.
struct EvenTiles {
  explicit EvenTiles(int64_t total)
      : count(ceil_div(total, kTileRows)), rows(total / count), larger(total % count) {}

  int64_t count, rows;
  int64_t larger;  // the first tiles, which have one row more
};

// Fetches the next panel over several calls of the kernels.
class Fetch {
 public:
  // Spreads `depth` rows over `steps` steps of the tiles, as far as the kernels can.
  static int64_t step(int64_t width, int64_t depth, int64_t steps) {
    return steps <= depth * kUnroll ? width * 4 : ceil_div(depth * width * 4 * kUnroll, steps);
  }

  Fetch(const Panel& panel, int64_t step)
      : ahead_(panel.next != nullptr ? Lookahead{panel.next, step} : Lookahead{panel.words, 0}) {}

  Lookahead take(int64_t steps) {
    const Lookahead taken = ahead_;
    ahead_.next = static_cast<const char*>(taken.next) + steps / kUnroll * taken.step;
    return taken;
  }

 private:
  Lookahead ahead_;
};

Range live_taps(const Axis& axis, Range interior, Range outputs) {
  const bool any_interior =
      std::max(outputs.begin, interior.begin) < std::min(outputs.end, interior.end);
  return any_interior ? Range{0, axis.taps} : axis.live_taps(outputs);
}

}  // namespace

void multiply_rows(const Kernels& kernels, const float* a, int64_t pitch, int64_t rows,
                   int64_t depth, const Panel& panel, const TileOutput& out) {
  multiply_series(kernels, a, pitch, rows, depth, panel, out, {1, 0, 0, 0});
}

void multiply_series(const Kernels& kernels, const float* a, int64_t pitch, int64_t rows,
                     int64_t depth, const Panel& panel, const TileOutput& out,
                     const Series& series) {
  const EvenTiles tiles(rows);
  const int64_t vectors = panel.width / kernels.lanes;
  const auto kernel = [&](int64_t size) {
    return kernels.gemm->strided[panel.paired ? 1 : 0][size - 1][vectors - 1];
  };
  const int64_t steps = tiles.count * depth;
  const int64_t fetch_step = Fetch::step(panel.width, depth, steps);
  StridedOperands in{.a_pitch = pitch, .b = panel.words, .depth = depth};

  // Where products are short or one tile high, a call runs one tile through the whole series.
  if (series.count > 1 && (tiles.count == 1 || depth <= 32)) {
    in.tiles = series.count;
    in.a_step = series.a_step;
    in.b_step = series.panel_step;
    in.column_step = series.output_step;
    Fetch fetch(panel, fetch_step);
    for (int64_t i = 0, row = 0; i < tiles.count; ++i) {
      const int64_t size = tiles.rows + (i < tiles.larger ? 1 : 0);
      in.a = a + row * pitch;
      in.ahead = fetch.take(series.count * depth);
      kernel(size)(in, shifted(out, row, 0));
      row += size;
    }
    return;
  }

  for (int64_t i = 0; i < series.count; ++i, in.b += series.panel_step) {
    const float* next = i + 1 < series.count ? in.b + series.panel_step : panel.next;
    Fetch fetch({in.b, panel.width, panel.paired, next}, fetch_step);
    const auto run = [&](int64_t first, int64_t size, int64_t count) {
      if (count == 0) return;
      in.a = a + i * series.a_step + first * pitch;
      in.tiles = count;
      in.a_step = size * pitch;
      in.row_step = size;
      in.ahead = fetch.take(count * depth);
      kernel(size)(in, shifted(out, first, i * series.output_step));
    };
    run(0, tiles.rows + 1, tiles.larger);
    run(tiles.larger * (tiles.rows + 1), tiles.rows, tiles.count - tiles.larger);
  }
}

bool TileList::cuts_at_padding(const Axis& columns) {
  return columns.padded() && columns.dilation >= kLeastCut * columns.stride;
}

TileList::TileList(const Axis& rows, const Axis& columns, Block block, Steps steps,
                   ListedTile* storage)
    : steps_(steps), tap_columns_(columns.taps) {
  const Range interior_rows = rows.interior(), interior_columns = columns.interior();
  const int64_t width = block.columns.size();
  ListedTile* tile = storage;
  int64_t row = 0, column = 0, live = 0;
  const auto lay = [&](int64_t pixels) __attribute__((always_inline)) {
    const EvenTiles even(pixels);
    for (int64_t i = 0; i < even.count; ++i) {
      const int64_t size = even.rows + (i < even.larger ? 1 : 0);
      const int64_t left = block.columns.begin + column, top = block.rows.begin + row;
      const bool wraps = column + size > width;
      const int64_t height = wraps ? ceil_div(column + size, width) : 1;
      Range tap_rows = live_taps(rows, interior_rows, {top, top + height});
      Range tap_columns =
          live_taps(columns, interior_columns, wraps ? block.columns : Range{left, left + size});
      if (tap_columns.empty()) tap_rows = tap_columns = {};
      live += tap_rows.size() * tap_columns.size();

      int64_t offset = row * steps.row + column * steps.column + tap_rows.begin * steps.tap_row +
                       tap_columns.begin * steps.tap_column;
      tile->first_row = row * width + column;
      tile->rows = size;
      tile->tap_rows = tap_rows;
      tile->tap_columns = tap_columns;
      for (int64_t j = 0; j < size; ++j, offset += steps.column) {
        tile->offsets[j] = offset;
        if (++column < width) continue;
        offset += steps.row - width * steps.column;
        column = 0;
        ++row;
      }
      ++tile;
    }
  };

  if (width >= 2 * kLeastCut && cuts_at_padding(columns)) {
    const auto taps_at = [&](int64_t i) {
      return columns.live_taps({block.columns.begin + i, block.columns.begin + i + 1});
    };
    while (row < block.rows.size()) {
      int64_t end = column + kLeastCut;
      while (end < width && (width - end < kLeastCut || taps_at(end) == taps_at(end - 1))) ++end;
      lay(end - column);
    }
    std::sort(storage, tile, [](const ListedTile& a, const ListedTile& b) {
      return std::pair(b.rows, a.first_row) < std::pair(a.rows, b.first_row);
    });
  } else {
    lay(block.pixels());
  }
  tiles_ = {storage, tile};
  live_taps_ = live;
}

void TileList::multiply(const Kernels& kernels, const float* a, int64_t tap_rows, int64_t words,
                        const Panel& panel, const TileOutput& out) const {
  const auto& table = kernels.gemm->listed[panel.paired ? 1 : 0];
  const int64_t vectors = panel.width / kernels.lanes;
  Fetch fetch(panel, Fetch::step(panel.width, tap_rows * tap_columns_, live_taps_));
  for (auto first = tiles_.begin(); first != tiles_.end();) {
    const auto last = std::partition_point(
        first, tiles_.end(), [&](const ListedTile& tile) { return tile.rows == first->rows; });
    table[first->rows - 1][vectors - 1](
        {.tiles = &*first,
         .count = last - first,
         .a = a,
         .tap_row_step = steps_.tap_row,
         .tap_column_step = steps_.tap_column,
         .b = panel.words,
         .tap_rows = tap_rows,
         .tap_columns = tap_columns_,
         .words = words,
         .ahead = fetch.take(live_taps_ * words * (last - first) / std::ssize(tiles_))},
        out);
    first = last;
  }
}

}  // namespace tilework::conv2d
