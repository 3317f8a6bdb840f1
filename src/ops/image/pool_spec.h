// What the two-dimensional pools mean on every device. Padding never wins a maximum; a NaN does.
#pragma once

#include <array>
#include <optional>

#include "core/tensor.h"

namespace tilework::pool {

enum class Kind : uint8_t { kMax, kAverage, kMaxWithIndices };

struct Axis {
  int64_t input, taps, stride, dilation, pad_before, pad_after;

  constexpr int64_t position(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - pad_before;
  }

  // The taps of an output that lie in [begin, end).
  constexpr Range taps_within(int64_t output, int64_t begin, int64_t end) const {
    const int64_t start = position(output, 0);
    if (start >= begin && position(output, taps - 1) < end) return {0, taps};
    return Range{ceil_div(begin - start, dilation), ceil_div(end - start, dilation)}.clipped(taps);
  }

  // What an average along this axis divides by, given the taps that lie in the image.
  constexpr int64_t counted(int64_t output, Range inside, bool counts_padding) const {
    return (counts_padding ? taps_within(output, -pad_before, input + pad_after) : inside).size();
  }
};

struct Problem {
  Kind kind;
  Tensor x, y;  // the indices have y's strides
  Axis rows, columns;
  bool counts_padding;  // an average's divisor
  bool column_major;    // an index counts over [N, C, W, H] and not [N, C, H, W]
};

}  // namespace tilework::pool
