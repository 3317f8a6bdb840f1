#include "ops/conv/cpu/layer.h"

#include <utility>

#include "core/text.h"

namespace tilework::conv2d {
namespace {

// Keeps the live taps, and gives 1 to a stride or dilation that then means nothing.
Range trim(Axis& axis) {
  const Range live = axis.input > 0 ? axis.live_taps({0, axis.output}) : Range{};
  axis.taps = live.size();
  axis.pad -= live.begin * axis.dilation;
  if (axis.taps == 1) axis.dilation = 1;
  if (axis.output == 1) axis.stride = 1;
  return live;
}

// Gives size-1 axes the strides of a contiguous tensor, so that tests for adjacency hold for them.
void fill_in(Strides& strides, int64_t channels, int64_t rows, int64_t columns, int64_t bytes) {
  if (columns == 1)
    strides.column = rows > 1 ? strides.row : channels > 1 ? strides.channel : bytes;
  if (rows == 1) strides.row = columns * strides.column;
  if (channels == 1) strides.channel = rows * strides.row;
}

bool is_identity(const Axis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
}

Kernels kernels_for(cpu::Isa isa) {
  const gemm::Kernel& f32 = gemm::f32_kernel(isa);
  return {.lanes = f32.lanes,
          .f32 = &f32,
          .depthwise = &depthwise_kernels(isa),
          .plane_kernel = TILEWORK_FOR_ISA(isa, plane_kernel),
          .winograd = &TILEWORK_FOR_ISA(isa, kWinograd),
          .lines = &TILEWORK_FOR_ISA(isa, kLines),
          .sizes = &TILEWORK_FOR_ISA(isa, kSizes)};
}

}  // namespace

Layer::Layer(const Problem& problem, const cpu::Machine& machine)
    : type(problem.x.type),
      batch(problem.x.shape[0]),
      groups(problem.attributes.groups),
      inputs(problem.filter.shape[1]),
      outputs(problem.filter.shape[0] / groups),
      rows(Axis::of(problem, 0)),
      columns(Axis::of(problem, 1)),
      x(Strides::of(problem.x)),
      filter(Strides::of(problem.filter)),
      y(Strides::of(problem.y)),
      residual(Strides::of(problem.residual.value_or(problem.y))),
      bias_type(problem.bias ? problem.bias->type : type),
      bias_stride(problem.bias ? problem.bias->byte_stride(0) : 0),
      has_factor(problem.has_factor),
      has_residual(problem.residual.has_value()),
      activation(problem.attributes.activation),
      direct(problem.attributes.direct),
      packed(problem.attributes.packed_filter),
      in_network(problem.attributes.in_network),
      machine(machine),
      kernels(kernels_for(machine.isa)),
      store(gemm::kernel_for(machine.isa, type, 0).store) {
  const Range live_rows = trim(rows);
  const Range live_columns = trim(columns);
  filter_offset = filter.offset(0, 0, live_rows.begin, live_columns.begin);
  keeps_every_tap = taps() == problem.filter.shape[2] * problem.filter.shape[3];
  filter_name = text(type, " ", problem.filter.shape, " in ", groups, " groups, taps ",
                     Shape{live_rows.begin, live_rows.end, live_columns.begin, live_columns.end});

  // Vectors and tiles run along columns, so a column of outputs is taken as a row.
  if (columns.output == 1 && rows.output > 1) {
    std::swap(rows, columns);
    for (Strides* strides : {&x, &filter, &y, &residual}) std::swap(strides->row, strides->column);
    filter_name += " transposed";
  }
  fill_in(x, groups * inputs, rows.input, columns.input, bytes());
  fill_in(filter, inputs, rows.taps, columns.taps, bytes());
  fill_in(y, groups * outputs, rows.output, columns.output, bytes());
  fill_in(residual, groups * outputs, rows.output, columns.output, bytes());

  if (is_identity(rows) && is_identity(columns) && x.row == columns.input * x.column &&
      flat({0, {0, rows.output}, {0, columns.output}})) {
    columns.input = columns.output = pixels();
    rows.input = rows.output = 1;
  }
}

bool Layer::flat(const Block& block) const {
  const int64_t width = block.columns.size();
  return block.rows.size() == 1 ||
         (y.row == width * y.column && residual.row == width * residual.column);
}

}  // namespace tilework::conv2d
