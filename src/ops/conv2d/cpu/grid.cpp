#include "ops/conv2d/cpu/grid.h"

#include "core/text.h"
#include "ops/conv2d/cpu/cost.h"

namespace tilework::conv2d {
namespace {

double makespan(const SplitProblem& problem, const Split& split) {
  const int64_t pixels = ceil_div(problem.pixel_units, split.pixel_blocks);
  const int64_t channels = ceil_div(problem.channel_units, split.channel_blocks);
  const double item = cost::product(pixels, channels, problem.cycles_for_both) +
                      cost::product(pixels, problem.cycles_for_pixels) +
                      cost::product(channels, problem.cycles_for_channels) + cost::kItem;
  const int64_t items = problem.copies * split.pixel_blocks * split.channel_blocks;
  return cost::product(ceil_div(items, split.threads), item) +
         (split.threads > 1 ? cost::kWakeTeam : 0);
}

// Share `index` of `total` in whole units.
Range share_in_units(int64_t total, int64_t unit, int64_t count, int64_t index) {
  const Range units = share(ceil_div(total, unit), count, index);
  return {units.begin * unit, std::min(total, units.end * unit)};
}

}  // namespace

Split choose_split(const SplitProblem& problem, int threads) {
  const Split fewest{ceil_div(problem.pixel_units, problem.most_pixel_units),
                     ceil_div(problem.channel_units, problem.most_channel_units)};
  Split best = fewest;
  double best_time = makespan(problem, best);
  // More than `threads` further cuts of either side cannot even out the load any better.
  const auto next = [](int64_t extra) { return extra + 1 + extra / 32; };
  for (int64_t p = 0; p < threads && fewest.pixel_blocks + p <= problem.pixel_units; p = next(p)) {
    for (int64_t c = 0; c < threads && fewest.channel_blocks + c <= problem.channel_units;
         c = next(c)) {
      const Split split{fewest.pixel_blocks + p, fewest.channel_blocks + c, threads};
      const double time = makespan(problem, split);
      if (time < best_time) {
        best = split;
        best_time = time;
      }
    }
  }
  return best;
}

Grid::Grid(const Layer& layer, const Shape& shape)
    : shape_(shape), batch_(layer.batch), height_(layer.rows.output), width_(layer.columns.output) {
  // Blocks are whole rows, or else pieces of one row.
  const bool by_rows = height_ > 1 && shape.limit.columns == width_;
  if (shape.limit.columns < std::min(width_, shape.column_unit)) shape_.column_unit = 1;
  const int64_t unit = by_rows ? width_ : shape_.column_unit;
  if (!by_rows) row_blocks_ = ceil_div(height_, shape.limit.rows);
  const int64_t unit_pixels = by_rows ? unit : unit * shape.limit.rows;
  split_ = choose_split(
      {.copies = batch_ * shape.groups * row_blocks_,
       .pixel_units = by_rows ? height_ : ceil_div(width_, unit),
       .most_pixel_units = by_rows ? shape.limit.rows : ceil_div(shape.limit.columns, unit),
       .channel_units = ceil_div(shape.channels, shape.channel_unit),
       .most_channel_units = ceil_div(shape.most_channels, shape.channel_unit),
       .cycles_for_both = cost::product(unit_pixels, shape.cycles_for_both),
       .cycles_for_pixels = cost::product(unit_pixels, shape.cycles_for_pixel),
       .cycles_for_channels = shape.cycles_for_channel_unit},
      layer.machine.threads);
  (by_rows ? row_blocks_ : column_blocks_) = split_.pixel_blocks;
}

int64_t Grid::items() const {
  return batch_ * row_blocks_ * column_blocks_ * shape_.groups * split_.channel_blocks;
}

Grid::Item Grid::item(int64_t index) const {
  const auto take = [&index](int64_t count) {
    const int64_t digit = index % count;
    index /= count;
    return digit;
  };
  const Range channels = share_in_units(shape_.channels, shape_.channel_unit, split_.channel_blocks,
                                        take(split_.channel_blocks));
  const int64_t group = take(shape_.groups);
  const Range columns =
      share_in_units(width_, shape_.column_unit, column_blocks_, take(column_blocks_));
  const Range rows = share(height_, row_blocks_, take(row_blocks_));
  return {{index, rows, columns}, group, channels};
}

std::string Grid::describe(std::string_view units) const {
  const Item first = item(0);
  return text("blocks of ", first.block.rows.size(), "x", first.block.columns.size(), " ", units,
              " by ", first.channels.size(), " channels");
}

}  // namespace tilework::conv2d
