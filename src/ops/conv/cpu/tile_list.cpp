#include "ops/conv/cpu/tile_list.h"

namespace tilework::conv2d {
namespace {

Range live_taps(const Axis& axis, Range interior, Range outputs) {
  const bool any_interior =
      std::max(outputs.begin, interior.begin) < std::min(outputs.end, interior.end);
  return any_interior ? Range{0, axis.taps} : axis.live_taps(outputs);
}

}  // namespace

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
    const gemm::EvenTiles even(pixels);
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

void TileList::multiply(const gemm::Kernel& kernel, const float* a, int64_t tap_rows, int64_t words,
                        const gemm::Panel& panel, const TileOutput& out) const {
  const int64_t vectors = panel.width / kernel.lanes;
  gemm::Prefetcher fetch(panel, live_taps_ * words);
  for (auto first = tiles_.begin(); first != tiles_.end();) {
    const auto last = std::partition_point(
        first, tiles_.end(), [&](const ListedTile& tile) { return tile.rows == first->rows; });
    kernel.listed[first->rows - 1][vectors - 1](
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
