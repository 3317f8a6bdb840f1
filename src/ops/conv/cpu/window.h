// Stages the input pixels that a block of outputs reads, with each pixel's channels adjacent.
#pragma once

#include "ops/conv/cpu/layer.h"

namespace tilework::conv2d {

// The input positions start + i * step for i < count, some of which may lie in padding.
struct Run {
  int64_t start, step, count;

  // The values of i that lie inside an input of this size.
  Range inside(int64_t size) const {
    if (step == 1) return Range{-start, size - start}.clipped(count);
    return Range{ceil_div(-start, step), ceil_div(size - start, step)}.clipped(count);
  }
};

// The staged positions along one axis: the whole span that the outputs reach or, where strides or
// dilations leave most of that unread, a run for each tap. Either way, tap t of the block's output
// o lies at o * output_step + t * tap_step.
struct WindowAxis {
  WindowAxis(const Axis& axis, Range outputs);

  Run run(int64_t index) const {
    return {first.start + index * run_distance, first.step, first.count};
  }
  int64_t size() const { return runs * first.count; }

  Run first;
  int64_t runs = 1;
  int64_t run_distance = 0;
  int64_t output_step, tap_step;
};

struct Window {
  Window(const Layer& layer, const Block& block)
      : rows(layer.rows, block.rows), columns(layer.columns, block.columns) {}

  int64_t pixels() const { return saturating_product({rows.size(), columns.size()}); }

  WindowAxis rows, columns;
};

// Which channels to stage, and where: word w of a pixel goes to data + pixel * pitch + w.
struct ChannelStaging {
  const std::byte* x;  // the sample's first channel to stage
  int64_t words;
  const gemm::Kernel* kernel;  // whose words they become
  float* data;
  int64_t pitch;
};

// Stages the part of rows x columns that is inside the image. A staged row is `row_pixels` long.
void stage_pixels(const Layer& layer, const Run& rows, const Run& columns, int64_t row_pixels,
                  const ChannelStaging& to);

// Together these fill a window. Its padding need only be zeroed once for any number of channels.
void stage_window(const Layer& layer, const Window& window, const ChannelStaging& to);
void zero_padding(const Layer& layer, const Window& window, float* data, int64_t pitch);

// Zeroes what lies outside rows x columns in a matrix of cells of `cell` words each.
void zero_outside(float* data, int64_t row_pitch, int64_t height, int64_t width, int64_t cell,
                  Range rows, Range columns);

}  // namespace tilework::conv2d
