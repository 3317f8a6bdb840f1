#include "ops/conv/axes.h"

namespace tilework::conv2d {

Axis Axis::of(const Problem& problem, size_t i) {
  const Attributes& attributes = problem.attributes;
  return {.input = problem.x.shape[2 + i],
          .output = problem.y.shape[2 + i],
          .taps = problem.filter.shape[2 + i],
          .stride = attributes.strides[i],
          .dilation = attributes.dilations[i],
          .pad = attributes.pads[2 * i]};
}

Range Axis::interior() const {
  return Range{ceil_div(pad, stride), floor_div(input - 1 - position(0, taps - 1), stride) + 1}
      .clipped(output);
}

Range Axis::live_taps(Range outputs) const {
  return Range{ceil_div(-position(outputs.end - 1, 0), dilation),
               floor_div(input - 1 - position(outputs.begin, 0), dilation) + 1}
      .clipped(taps);
}

Strides Strides::of(const Tensor& tensor) {
  return {tensor.byte_stride(0), tensor.byte_stride(1), tensor.byte_stride(2),
          tensor.byte_stride(3)};
}

}  // namespace tilework::conv2d
