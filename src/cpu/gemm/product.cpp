#include "cpu/gemm/product.h"

#include "cpu/cost.h"

namespace tilework::cpu::gemm {

double Blocking::cycles() const {
  return cost::product(work.row_units, work.column_units, work.cycles_for_both) +
         cost::product(work.row_units, work.cycles_for_row_unit) +
         cost::product(work.column_units, work.cycles_for_column_unit) - cycles_to_start;
}

Product::Product(const MatrixProduct& shape, const Machine& machine, const Blocking& blocking)
    : shape_(shape),
      f32_(f32_kernel(machine.isa)),
      blocking_(blocking),
      bias_(scratch_.reserve<float>({round_up(blocking.most_columns(), f32_.lanes)})) {}

const float* Product::pack_bias(const MatrixOperands& data, Range columns,
                                std::byte* scratch) const {
  if (data.bias == nullptr) return nullptr;
  float* const bias = bias_.in(scratch);
  f32_.pack({data.bias + columns.begin * shape_.bias_stride, shape_.type, 0, shape_.bias_stride}, 1,
            columns.size(), {bias, 0});
  std::fill(bias + columns.size(), bias + round_up(columns.size(), f32_.lanes), 0.0f);
  return bias;
}

void Product::finish(const MatrixOperands& data, Range rows, Range columns, const Factors& last,
                     TileOutput out) const {
  const Epilogue& epilogue = shape_.epilogue;
  std::byte* const y = data.y + shape_.y.offset(rows.begin, columns.begin);
  const std::byte* const residual =
      shape_.has_residual ? data.residual + shape_.residual.offset(rows.begin, columns.begin)
                          : nullptr;
  const bool stores_directly = shape_.y_type() == DataType::kF32 && shape_.y.column == 4 &&
                               (residual == nullptr || shape_.residual.column == 4) &&
                               (columns.size() == last.panel.width || last.kernel->masks_lanes);
  if (epilogue.scale != 1) out.scale = &epilogue.scale;
  if (stores_directly) {
    out.data = reinterpret_cast<float*>(y);
    out.pitch = shape_.y.row / 4;
    out.idle_lanes = last.panel.width - columns.size();
    out.residual = reinterpret_cast<const float*>(residual);
    out.residual_pitch = shape_.residual.row / 4;
    if (!epilogue.activation.is_identity()) out.activation = &epilogue.activation;
    if (rows.size() > kTileRows) out.ahead = 2 * kTileRows * out.pitch;
  }
  multiply_rows(*last.kernel, last.a, last.a_pitch, rows.size(), last.depth, last.panel, out);
  if (stores_directly) return;
  (shape_.wide_y ? f32_ : *last.kernel)
      .store(out.data, out.pitch, rows.size(), columns.size(),
             {.y = y,
              .row_stride = shape_.y.row,
              .column_stride = shape_.y.column,
              .residual = residual,
              .residual_row_stride = shape_.residual.row,
              .residual_column_stride = shape_.residual.column,
              .type = shape_.y_type(),
              .activation = epilogue.activation});
}

std::unique_ptr<const Product> plan_product(const MatrixProduct& shape, const Machine& machine) {
  auto tiled = plan_tiled(shape, machine), streamed = plan_streamed(shape, machine);
  if (!streamed || machine.forced_algorithm == "tiled") return tiled;
  const bool streams = shape.packed_b || machine.forced_algorithm == "streamed" ||
                       streamed->blocking().cycles() < tiled->blocking().cycles();
  return streams ? std::move(streamed) : std::move(tiled);
}

}  // namespace tilework::cpu::gemm
