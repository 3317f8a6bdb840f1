// What follows every sum: its factor and bias, and its way into y.
#pragma once

#include "ops/conv/cpu/layer.h"

namespace tilework::conv2d {

// Writes the bias of `channels`, or zeros, then zeros up to a whole vector. No value is -0, so a
// sum has the same bits whether or not the zeros of the padding were added to it.
void stage_bias(const Layer& layer, const Operands& operands, Range channels, float* out);

// Writes the factors of `channels`, or ones, then zeros up to a whole vector.
void stage_factor(const Layer& layer, const Operands& operands, Range channels, float* out);

// The matrix in y whose first element is `pixel` columns into row `row` of the block.
gemm::Destination destination(const Layer& layer, const Operands& operands, const Block& block,
                              int64_t channel, int64_t row, int64_t pixel,
                              int64_t Strides::* row_axis, int64_t Strides::* column_axis);

// Finishes sums[pixel][channel], whose rows are `pitch` apart and readable in whole vectors.
void finish_by_pixel(const Layer& layer, const Operands& operands, const Block& block,
                     Range channels, const float* sums, int64_t pitch);

// Finishes sums[channel][pixel] from `first_pixel` on, which must be 0 unless the block is flat.
void finish_by_channel(const Layer& layer, const Operands& operands, const Block& block,
                       Range channels, const float* sums, int64_t pitch, int64_t first_pixel);

// Points a register tile at y and the residual; its rows run along `row_axis`.
inline void point_at_y(const Layer& layer, const Operands& operands, const Block& block,
                       int64_t channel, int64_t Strides::* row_axis, TileOutput& out) {
  const auto at = [&](const Strides& strides) {
    return strides.offset(block.sample, channel, block.rows.begin, block.columns.begin);
  };
  out.data = reinterpret_cast<float*>(operands.y + at(layer.y));
  out.pitch = layer.y.*row_axis / 4;
  out.activation = layer.activation_or_null();
  out.ahead =
      2 * (row_axis == &Strides::column ? kTileRows * out.pitch : layer.kernels.panel_width());
  if (layer.has_residual) {
    out.residual = reinterpret_cast<const float*>(operands.residual + at(layer.residual));
    out.residual_pitch = layer.residual.*row_axis / 4;
  }
}

}  // namespace tilework::conv2d
