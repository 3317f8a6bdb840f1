#include "ops/conv/cpu/grid.h"

#include "core/text.h"
#include "ops/conv/cpu/cost.h"

namespace tilework::conv2d {

Grid::Grid(const Layer& layer, const Shape& shape)
    : shape_(shape), batch_(layer.batch), height_(layer.rows.output), width_(layer.columns.output) {
  // Blocks are whole rows, or else pieces of one row.
  const bool by_rows = height_ > 1 && shape.limit.columns == width_;
  if (shape.limit.columns < std::min(width_, shape.column_unit)) shape_.column_unit = 1;
  const int64_t unit = by_rows ? width_ : shape_.column_unit;
  if (!by_rows) row_blocks_ = ceil_div(height_, shape.limit.rows);
  const int64_t unit_pixels = by_rows ? unit : unit * shape.limit.rows;
  const double cut_planes =
      layer.y.column == layer.bytes() ? cost::product(shape.channel_unit, cost::kCut) : 0;
  split_ = cpu::choose_split(
      {.copies = batch_ * shape.groups * row_blocks_,
       .row_units = by_rows ? height_ : ceil_div(width_, unit),
       .most_row_units = by_rows ? shape.limit.rows : ceil_div(shape.limit.columns, unit),
       .column_units = ceil_div(shape.channels, shape.channel_unit),
       .most_column_units = ceil_div(shape.most_channels, shape.channel_unit),
       .cycles_for_both = cost::product(unit_pixels, shape.cycles_for_both),
       .cycles_for_row_unit = cost::product(unit_pixels, shape.cycles_for_pixel),
       .cycles_for_column_unit = shape.cycles_for_channel_unit + cut_planes},
      layer.machine.threads);
  (by_rows ? row_blocks_ : column_blocks_) = split_.row_blocks;
}

int64_t Grid::items() const {
  return batch_ * row_blocks_ * column_blocks_ * shape_.groups * split_.column_blocks;
}

Grid::Item Grid::item(int64_t index) const {
  const auto take = [&index](int64_t count) {
    const int64_t digit = index % count;
    index /= count;
    return digit;
  };
  const Range channels = share_in_units(shape_.channels, shape_.channel_unit, split_.column_blocks,
                                        take(split_.column_blocks));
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
