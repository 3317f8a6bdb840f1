#include "ops/conv/cpu/winograd/lattices.h"

namespace tilework::conv2d::winograd {
namespace {

int64_t first_input(const Axis& axis, int64_t phase) {
  const int64_t start = phase - axis.pad;
  return start - floor_div(start, axis.dilation) * axis.dilation;
}

Layer subsampled(Layer layer, int64_t row_phase, int64_t column_phase) {
  const auto subsample = [&layer](Axis& axis, int64_t phase, int64_t Strides::* stride) {
    const int64_t step = axis.dilation;
    const int64_t first = first_input(axis, phase);
    axis = {.input = ceil_div(axis.input - first, step),
            .output = ceil_div(axis.output - phase, step),
            .taps = 3,
            .stride = 1,
            .dilation = 1,
            .pad = (first - phase + axis.pad) / step};
    for (Strides* strides : {&layer.x, &layer.y, &layer.residual}) strides->*stride *= step;
  };
  subsample(layer.rows, row_phase, &Strides::row);
  subsample(layer.columns, column_phase, &Strides::column);
  return layer;
}

}  // namespace

Lattice::Lattice(const Layer& whole, const FilterPanels& panels, int64_t row_phase,
                 int64_t column_phase)
    : layer(subsampled(whole, row_phase, column_phase)),
      x_offset(whole.x.offset(0, 0, first_input(whole.rows, row_phase),
                              first_input(whole.columns, column_phase))),
      y_offset(whole.y.offset(0, 0, row_phase, column_phase)),
      residual_offset(whole.residual.offset(0, 0, row_phase, column_phase)),
      direct(layer, panels) {}

Lattices::Lattices(const Layer& layer, const FilterPanels& panels, const Tiling& tiling,
                   Reservation& scratch)
    : rows_(tiling.rows), columns_(tiling.columns) {
  for (int64_t row = 0; row < layer.rows.dilation; ++row) {
    for (int64_t column = 0; column < layer.columns.dilation; ++column) {
      lattices_.emplace_back(layer, panels, row, column)
          .direct.reserve(scratch, {kTile, kTile}, panels.panel_width());
    }
  }
}

Patch Lattices::patch_at(int64_t tile, Range tiles) const {
  const int64_t column = tile % columns_;
  const int64_t row = tile / columns_ % rows_;
  const int64_t image = tile / columns_ / rows_;
  const Lattice& lattice = lattices_[image % std::ssize(lattices_)];
  const int64_t columns = std::min(columns_ - column, tiles.end - tile);
  const int64_t rows = columns < columns_ ? 1 : std::min(rows_ - row, (tiles.end - tile) / columns);
  const Block block{
      image / std::ssize(lattices_),
      Range{row * kTile, (row + rows) * kTile}.clipped(lattice.layer.rows.output),
      Range{column * kTile, (column + columns) * kTile}.clipped(lattice.layer.columns.output)};
  return {&lattice, block, tile - tiles.begin, rows, columns};
}

}  // namespace tilework::conv2d::winograd
