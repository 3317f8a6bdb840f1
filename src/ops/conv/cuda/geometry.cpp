#include "ops/conv/cuda/geometry.h"

#include <cstdlib>

#include "core/error.h"

namespace tilework::conv2d::on_gpu {
namespace {

void require_short_axes(std::string_view name, const Tensor& tensor, int first_axis) {
  for (int axis = first_axis; axis < tensor.rank(); ++axis) {
    require(tensor.shape[axis] <= std::numeric_limits<int32_t>::max(), Status::kBadShape, name,
            " has shape ", tensor.shape, "; expected axis ", axis, " to be below 2^31 on a GPU");
  }
}

WindowAxis axis_of(const Problem& problem, size_t i) {
  const auto word = [](int64_t value) { return static_cast<uint32_t>(value); };
  const Axis axis = Axis::of(problem, i);
  return {word(axis.input),  word(axis.output),   word(axis.taps),
          word(axis.stride), word(axis.dilation), word(axis.pad)};
}

}  // namespace

bool ImageStrides::has_channels_closest() const {
  const int64_t pixel = std::abs(column != 0 ? column : row);
  return channel != 0 && (pixel == 0 || std::abs(channel) < pixel);
}

Range WindowAxis::useful_taps() const {
  return input > 0 ? Axis{input, output, taps, stride, dilation, pad}.live_taps({0, output})
                   : Range{};
}

Geometry::Geometry(const Problem& problem)
    : width(static_cast<int>(size_of(problem.x.type))),
      batch(problem.x.shape[0]),
      // Without output channels, any number of groups divides them.
      groups(problem.y.shape[1] > 0 ? static_cast<int>(problem.attributes.groups) : 1),
      inputs(static_cast<int>(problem.filter.shape[1])),
      outputs(static_cast<int>(problem.y.shape[1] / problem.attributes.groups)),
      rows(axis_of(problem, 0)),
      columns(axis_of(problem, 1)),
      x{Strides::of(problem.x)},
      y{Strides::of(problem.y)},
      residual{Strides::of(problem.residual.value_or(problem.y))},
      bias_stride(problem.bias ? problem.bias->byte_stride(0) : 0),
      activation(problem.attributes.activation) {
  require_short_axes("x", problem.x, 1);
  require_short_axes("filter", problem.filter, 0);
  require_short_axes("y", problem.y, 1);
}

bool Geometry::has_channel_packs(const ImageStrides& strides, int count) const {
  return strides.channel == width &&
         (strides.sample | strides.row | strides.column) % (int64_t{count} * width) == 0;
}

bool Geometry::has_pixel_packs(const ImageStrides& strides, int count) const {
  const bool adjacent = (columns.output == 1 || strides.column == width) &&
                        (rows.output == 1 || strides.row == int64_t{columns.output} * width);
  return adjacent && plane() % count == 0 &&
         (strides.sample | strides.channel) % (int64_t{count} * width) == 0;
}

}  // namespace tilework::conv2d::on_gpu
