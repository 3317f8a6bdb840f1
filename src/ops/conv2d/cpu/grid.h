// Cuts a layer into work items: blocks of pixels by ranges of output channels.
//
// The cut follows the batch and the thread count, so nothing that changes a result may follow it.
#pragma once

#include "ops/conv2d/cpu/layer.h"

namespace tilework::conv2d {

// A cut of pixels x channels, counted in units that are never divided.
struct SplitProblem {
  int64_t copies;  // of the whole problem, such as samples
  int64_t pixel_units, most_pixel_units;
  int64_t channel_units, most_channel_units;
  double cycles_for_both;      // for a pixel unit with a channel unit
  double cycles_for_pixels;    // for each pixel unit of an item: staging the input
  double cycles_for_channels;  // for each channel unit of an item: fetching the filter
};

struct Split {
  int64_t pixel_blocks = 1;
  int64_t channel_blocks = 1;
  int threads = 1;  // one where the work is not worth waking the others
};

// The cut with which the busiest thread finishes first.
Split choose_split(const SplitProblem& problem, int threads);

// The largest block that scratch memory is booked for.
struct BlockLimit {
  int64_t rows, columns;

  Block block() const { return {0, {0, rows}, {0, columns}}; }
  int64_t pixels() const { return rows * columns; }
};

// The largest block of at most `pixels` for which fits(limit) holds, or one pixel. It is whole rows
// where one fits, and otherwise a multiple of `unit` columns where it can be.
template <class Fits>
BlockLimit largest_block(const Layer& layer, int64_t pixels, int64_t unit, const Fits& fits) {
  const int64_t width = layer.columns.output;
  BlockLimit limit{std::clamp<int64_t>(pixels / width, 1, layer.rows.output),
                   std::min(width, pixels)};
  while (limit.pixels() > 1 && !fits(limit)) {
    int64_t& side = limit.rows > 1 ? limit.rows : limit.columns;
    side -= ceil_div(side, 8);
  }
  if (limit.columns < width && limit.columns > unit) limit.columns -= limit.columns % unit;
  return limit;
}

class Grid {
 public:
  struct Shape {
    BlockLimit limit;
    int64_t column_unit;
    int64_t groups, channels;  // channels of one group
    int64_t channel_unit, most_channels;
    double cycles_for_both;  // for a pixel with a channel unit
    double cycles_for_pixel;
    double cycles_for_channel_unit;
  };

  struct Item {
    Block block;
    int64_t group;
    Range channels;  // within the group
  };

  Grid(const Layer& layer, const Shape& shape);

  int threads() const { return split_.threads; }
  int64_t items() const;
  Item item(int64_t index) const;
  std::string describe(std::string_view units = "pixels") const;

 private:
  Shape shape_;
  int64_t batch_, height_, width_;
  Split split_;
  int64_t row_blocks_ = 1, column_blocks_ = 1;
};

}  // namespace tilework::conv2d
