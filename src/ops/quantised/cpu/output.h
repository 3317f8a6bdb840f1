// The way of a block of a layer's sums into y.
#pragma once

#include "cpu/gemm/kernel.h"
#include "ops/quantised/cpu/quantised_kernels.h"

namespace tilework::quantised {

inline void point_at_y(const Layer& layer, const Call& call, int64_t offset, Sums& sums) {
  sums.y_type = layer.y_type;
  sums.y = static_cast<std::byte*>(call.outputs[0]) + offset;
  sums.y_stride = layer.y_pixel;
}

// `sums` has all but its place in y, which begins `offset` bytes in. `finish` is one of
// LayerKernels'. An f32 result then takes the float GEMM's epilogue.
inline void write_sums(const Layer& layer, cpu::Isa isa, const Call& call, int64_t offset,
                       void (*finish)(const Sums&), Sums sums) {
  point_at_y(layer, call, offset, sums);
  finish(sums);
  if (layer.y_type != DataType::kF32) return;
  const auto* const residual = static_cast<const std::byte*>(call.inputs[3]);
  cpu::gemm::f32_kernel(isa).store(sums.data, sums.pitch, sums.rows, sums.columns,
                                   {.y = sums.y,
                                    .row_stride = layer.y_pixel,
                                    .column_stride = 4,
                                    .residual = residual != nullptr ? residual + offset : nullptr,
                                    .residual_row_stride = layer.y_pixel,
                                    .residual_column_stride = 4,
                                    .type = DataType::kF32,
                                    .activation = layer.activation});
}

}  // namespace tilework::quantised
