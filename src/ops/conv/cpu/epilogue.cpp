#include "ops/conv/cpu/epilogue.h"

namespace tilework::conv2d {

gemm::Destination destination(const Layer& layer, const Operands& operands, const Block& block,
                              int64_t channel, int64_t row, int64_t pixel,
                              int64_t Strides::* row_axis, int64_t Strides::* column_axis) {
  const auto at = [&](const Strides& strides) {
    return strides.offset(block.sample, channel, block.rows.begin + row,
                          block.columns.begin + pixel);
  };
  return {.y = operands.y + at(layer.y),
          .row_stride = layer.y.*row_axis,
          .column_stride = layer.y.*column_axis,
          .residual = layer.has_residual ? operands.residual + at(layer.residual) : nullptr,
          .residual_row_stride = layer.residual.*row_axis,
          .residual_column_stride = layer.residual.*column_axis,
          .type = layer.type,
          .activation = layer.activation};
}

void stage_bias(const Layer& layer, const Operands& operands, Range channels, float* out) {
  const int64_t staged = operands.bias != nullptr ? channels.size() : 0;
  if (staged > 0) {
    const Source from{operands.bias + channels.begin * layer.bias_stride, layer.bias_type, 0,
                      layer.bias_stride};
    layer.kernels.f32->pack(from, 1, staged, {out, 0});
    for (int64_t i = 0; i < staged; ++i) out[i] += 0.0f;
  }
  std::fill(out + staged, out + round_up(channels.size(), layer.kernels.lanes), 0.0f);
}

void stage_factor(const Layer& layer, const Operands& operands, Range channels, float* out) {
  float* const end = layer.has_factor
                         ? std::copy_n(operands.factor + channels.begin, channels.size(), out)
                         : std::fill_n(out, channels.size(), 1.0f);
  std::fill(end, out + round_up(channels.size(), layer.kernels.lanes), 0.0f);
}

void finish_by_pixel(const Layer& layer, const Operands& operands, const Block& block,
                     Range channels, const float* sums, int64_t pitch) {
  const int64_t run = layer.flat(block) ? block.pixels() : block.columns.size();
  for (int64_t row = 0; row * run < block.pixels(); ++row) {
    layer.store(sums + row * run * pitch, pitch, run, channels.size(),
                destination(layer, operands, block, channels.begin, row, 0, &Strides::column,
                            &Strides::channel));
  }
}

void finish_by_channel(const Layer& layer, const Operands& operands, const Block& block,
                       Range channels, const float* sums, int64_t pitch, int64_t first_pixel) {
  const int64_t run = layer.flat(block) ? block.pixels() : block.columns.size();
  for (int64_t row = 0; row * run < block.pixels(); ++row) {
    layer.store(sums + row * run + first_pixel, pitch, channels.size(), run - first_pixel,
                destination(layer, operands, block, channels.begin, row, first_pixel,
                            &Strides::channel, &Strides::column));
  }
}

}  // namespace tilework::conv2d
