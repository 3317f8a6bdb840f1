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

// Spreads the fetch of a panel of `depth` rows over `steps` steps, as far as the kernels can.
class Fetch {
 public:
  Fetch(const Panel& panel, int64_t depth, int64_t steps)
      : ahead_{panel.next != nullptr ? panel.next : panel.words, 0} {
    const int64_t row = panel.width * 4;
    if (panel.next != nullptr && steps > 0)
      ahead_.step = std::min(row, ceil_div(depth * row * kUnroll, steps));
  }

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
  const EvenTiles tiles(rows);
  Fetch fetch(panel, depth, tiles.count * depth);
  const int64_t vectors = panel.width / kernels.lanes;
  const auto run = [&](int64_t first, int64_t size, int64_t count) {
    if (count == 0) return;
    kernels.gemm->strided[panel.paired ? 1 : 0][size - 1][vectors - 1](
        {.a = a + first * pitch,
         .a_pitch = pitch,
         .b = panel.words,
         .depth = depth,
         .tiles = count,
         .a_step = size * pitch,
         .row_step = size,
         .ahead = fetch.take(count * depth)},
        shifted(out, first, 0));
  };
  run(0, tiles.rows + 1, tiles.larger);
  run(tiles.larger * (tiles.rows + 1), tiles.rows, tiles.count - tiles.larger);
}

bool TileList::cuts_at_padding(const Axis& columns) {
  return columns.padded() && columns.dilation >= kLeastCut * columns.stride;
}

TileList::TileList(const Axis& rows, const Axis& columns, const Block& block, const Steps& steps,
                   ListedTile* storage)
    : steps_(steps), tap_columns_(columns.taps) {
  const Range interior_rows = rows.interior(), interior_columns = columns.interior();
  const int64_t width = block.columns.size();
  ListedTile* tile = storage;
  int64_t row = 0, column = 0;
  const auto lay = [&](int64_t pixels) {
    const EvenTiles even(pixels);
    for (int64_t i = 0; i < even.count; ++i, ++tile) {
      const int64_t size = even.rows + (i < even.larger ? 1 : 0);
      const int64_t left = block.columns.begin + column, top = block.rows.begin + row;
      tile->first_row = row * width + column;
      tile->rows = size;
      tile->tap_columns =
          live_taps(columns, interior_columns,
                    column + size > width ? block.columns : Range{left, left + size});
      int64_t bottom = top;
      for (int64_t j = 0; j < size; ++j) {
        tile->offsets[j] = row * steps.row + column * steps.column;
        bottom = block.rows.begin + row + 1;
        if (++column == width) {
          column = 0;
          ++row;
        }
      }
      tile->tap_rows = live_taps(rows, interior_rows, {top, bottom});
      if (tile->tap_columns.empty()) tile->tap_rows = tile->tap_columns = {};
      const int64_t skipped =
          tile->tap_rows.begin * steps.tap_row + tile->tap_columns.begin * steps.tap_column;
      for (int64_t j = 0; j < size; ++j) tile->offsets[j] += skipped;
      live_taps_ += tile->tap_rows.size() * tile->tap_columns.size();
    }
  };

  if (width >= 2 * kLeastCut && cuts_at_padding(columns)) {
    const auto live = [&](int64_t i) {
      return columns.live_taps({block.columns.begin + i, block.columns.begin + i + 1});
    };
    while (row < block.rows.size()) {
      int64_t end = column + kLeastCut;
      while (end < width && (width - end < kLeastCut || live(end) == live(end - 1))) ++end;
      lay(end - column);
    }
    std::sort(storage, tile, [](const ListedTile& a, const ListedTile& b) {
      return std::pair(b.rows, a.first_row) < std::pair(a.rows, b.first_row);
    });
  } else {
    lay(block.pixels());
  }
  tiles_ = {storage, tile};
}

void TileList::multiply(const Kernels& kernels, const float* a, int64_t tap_rows, int64_t words,
                        const Panel& panel, const TileOutput& out) const {
  const auto& table = kernels.gemm->listed[panel.paired ? 1 : 0];
  const int64_t vectors = panel.width / kernels.lanes;
  Fetch fetch(panel, tap_rows * tap_columns_ * words, live_taps_ * words);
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
