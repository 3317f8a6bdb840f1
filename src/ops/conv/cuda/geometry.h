// A Conv2D problem as kernels see it.
//
// Offsets and pixel numbers have 64 bits. Coordinates have 32 and wrap: sizes and pads are below
// 2^31, so one unsigned comparison tells whether a coordinate lies in the image.
#pragma once

#include "core/portable.h"
#include "ops/conv/axes.h"

namespace tilework::conv2d::on_gpu {

struct ImageStrides : Strides {
  // Whether neighbouring channels are closer than neighbouring pixels.
  bool has_channels_closest() const;

  TILEWORK_HOST_DEVICE int64_t at_pixel(int64_t n, uint32_t h, uint32_t w) const {
    return offset(n, 0, h, w);
  }

  // Of a pixel that may lie far out in the padding. It wraps, and is right again once a tap's
  // offset has brought it into the image.
  TILEWORK_HOST_DEVICE int64_t far_offset(int64_t origin, int64_t h, int64_t w) const {
    return static_cast<int64_t>(origin + static_cast<uint64_t>(h) * row +
                                static_cast<uint64_t>(w) * column);
  }
};

// An Axis in the words that kernels keep.
struct WindowAxis {
  uint32_t input, output, taps, stride, dilation, pad;

  // The coordinate of an output's first tap.
  TILEWORK_HOST_DEVICE int64_t start(uint32_t position) const {
    return int64_t{position} * stride - pad;
  }

  // The taps between the first and the last that some output has in the image.
  Range useful_taps() const;
};

struct Geometry {
  // Refuses an axis of 2^31 or more.
  explicit Geometry(const Problem& problem);

  int width;  // of an element
  int64_t batch;
  int groups, inputs, outputs;  // the channels of one group
  WindowAxis rows, columns;
  ImageStrides x, y, residual;
  int64_t bias_stride;
  Activation activation;

  int64_t plane() const { return int64_t{rows.output} * columns.output; }
  int64_t pixels() const { return batch * plane(); }
  int64_t channels() const { return int64_t{groups} * outputs; }

  // Whether each run of `count` channels, from a multiple of `count`, is one aligned access.
  bool has_channel_packs(const ImageStrides& strides, int count) const;

  // The same for runs of pixels, in an image of y's size.
  bool has_pixel_packs(const ImageStrides& strides, int count) const;
};

// One run's data.
struct Pointers {
  const std::byte *x, *filter, *bias, *residual;
  std::byte* y;
};

}  // namespace tilework::conv2d::on_gpu
