// Splits a folded loop over the cores, for every operator that is bound by memory.
#pragma once

#include <string>

#include "core/fold.h"
#include "cpu/machine.h"
#include "cpu/threads.h"

namespace tilework::cpu {

// A thread takes about this much memory traffic at a time.
inline constexpr int64_t kItemBytes = int64_t{256} * 1024;

struct Tile {
  Offsets offsets;
  int64_t rows, columns;
  int64_t index;  // among all tiles, which does not depend on the thread count
};

// Cuts the two innermost axes of a loop into tiles.
class Tiles {
 public:
  Tiles() = default;

  // An element stands for `element_bytes` of traffic. Small loops stay on the calling thread.
  Tiles(Loop loop, int64_t tile_rows, int64_t tile_columns, int64_t element_bytes,
        const Machine& machine);

  const LoopAxis& rows() const { return rows_; }
  const LoopAxis& columns() const { return columns_; }
  int64_t count() const { return count_; }

  // Whether the traffic is more than the caches hold, so that outputs had better bypass them.
  bool exceeds_cache() const { return exceeds_cache_; }

  // Calls body(tile) for each tile. The cuts between columns are moved `shift` elements down, so
  // that they can fall between cache lines; the last tile of a row grows by as much.
  // With a State, each item has one of its own, which is body's second argument.
  template <class... State, class Body>
  void for_each(const Body& body, int64_t shift = 0) const {
    parallel_for(threads_, items_, [&](int64_t item, int /*thread*/) {
      const Range range = piece(count_, tiles_per_item_, item);
      Odometer at(grid_, range.begin);
      [&](State&&... state) {
        for (int64_t index = range.begin; index < range.end; ++index, at.advance())
          body(tile_at(at, index, shift), state...);
      }(State()...);
      if (exceeds_cache_) finish_streaming();
    });
  }

  std::string describe() const;

 private:
  Tile tile_at(const Odometer& at, int64_t index, int64_t shift) const;
  static void finish_streaming();

  Loop grid_;
  LoopAxis rows_, columns_;
  int64_t tile_rows_ = 1, tile_columns_ = 1;
  int64_t count_ = 0, tiles_per_item_ = 1, items_ = 0;
  int threads_ = 1;
  Isa isa_{};
  bool exceeds_cache_ = false;
};

}  // namespace tilework::cpu
