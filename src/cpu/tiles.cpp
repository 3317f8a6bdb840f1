#include "cpu/tiles.h"

#include "core/text.h"

namespace tilework::cpu {
namespace {

LoopAxis in_steps_of(LoopAxis axis, int64_t step) {
  axis.size = ceil_div(axis.size, step);
  for (int64_t& stride : axis.strides) stride *= step;
  return axis;
}

}  // namespace

Tiles::Tiles(Loop loop, int64_t tile_rows, int64_t tile_columns, int64_t element_bytes,
             const Machine& machine)
    : grid_(std::move(loop)), isa_(machine.isa) {
  const int64_t traffic = saturating_product({grid_.elements(), element_bytes});
  columns_ = grid_.take_innermost();
  rows_ = grid_.take_innermost();
  tile_rows_ = std::max<int64_t>(1, std::min(tile_rows, rows_.size));
  tile_columns_ = std::max<int64_t>(1, std::min(tile_columns, columns_.size));
  grid_.axes.push_back(in_steps_of(rows_, tile_rows_));
  grid_.axes.push_back(in_steps_of(columns_, tile_columns_));
  count_ = grid_.elements();

  const int64_t tile_bytes = saturating_product({tile_rows_, tile_columns_, element_bytes});
  const int64_t item_bytes =
      std::clamp(traffic / machine.threads / 4, kItemBytes / 16, 4 * kItemBytes);
  tiles_per_item_ = std::max<int64_t>(1, item_bytes / std::max<int64_t>(tile_bytes, 1));
  items_ = ceil_div(count_, tiles_per_item_);
  threads_ = traffic > kItemBytes / 4 && items_ > 1 ? machine.threads : 1;
  exceeds_cache_ = traffic > machine.l3_bytes;
}

Tile Tiles::tile_at(const Odometer& at, int64_t index, int64_t shift) const {
  const size_t last = grid_.axes.size() - 1;
  const int64_t cut = at.index(last) * tile_columns_;
  const int64_t before = cut > 0 ? shift : 0;
  const int64_t end =
      cut + tile_columns_ < columns_.size ? cut + tile_columns_ - shift : columns_.size;
  Tile tile{at.offsets(), std::min(tile_rows_, rows_.size - at.index(last - 1) * tile_rows_),
            end - cut + before, index};
  for (size_t i = 0; i < kMaxOperands; ++i) tile.offsets[i] -= before * columns_.strides[i];
  return tile;
}

// Streamed stores are not ordered with the others, such as those that end the parallel region.
void Tiles::finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

std::string Tiles::describe() const {
  return text(name_of(isa_), ", tiles of ", tile_rows_, "x", tile_columns_, ", ",
              describe_split(items_, threads_));
}

}  // namespace tilework::cpu
