// The axes and strides of a checked Conv2D problem, as every device reads them.
#pragma once

#include "ops/conv/conv2d_spec.h"

namespace tilework::conv2d {

// One spatial axis. Tap t of output o reads input o * stride + t * dilation - pad.
struct Axis {
  int64_t input, output, taps, stride, dilation;
  int64_t pad;  // negative once leading taps have been dropped

  static Axis of(const Problem& problem, size_t i);  // 0 for the rows, 1 for the columns

  int64_t position(int64_t o, int64_t tap) const { return o * stride + tap * dilation - pad; }

  // The number of inputs from the first tap of `outputs` adjacent outputs to their last.
  int64_t span(int64_t outputs) const { return (outputs - 1) * stride + (taps - 1) * dilation + 1; }

  // The outputs all of whose taps lie inside the input.
  Range interior() const;

  // The taps that may reach the input for any of `outputs`.
  Range live_taps(Range outputs) const;

  bool padded() const { return interior().size() < output; }
};

// In bytes. For the filter, `sample` steps over output channels.
struct Strides {
  int64_t sample = 0, channel = 0, row = 0, column = 0;

  static Strides of(const Tensor& tensor);

  constexpr int64_t offset(int64_t n, int64_t c, int64_t h, int64_t w) const {
    return n * sample + c * channel + h * row + w * column;
  }
};

}  // namespace tilework::conv2d
