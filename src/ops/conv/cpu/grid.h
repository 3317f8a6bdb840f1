// Cuts a layer into work items: blocks of pixels by ranges of output channels.
//
// The cut depends on the batch size and the thread count, so no result may depend on the cut.
#pragma once

#include "cpu/split.h"
#include "ops/conv/cpu/layer.h"

namespace tilework::conv2d {

// The largest block that scratch memory is reserved for.
struct BlockLimit {
  int64_t rows, columns;

  Block block() const { return {0, {0, rows}, {0, columns}}; }
  int64_t pixels() const { return rows * columns; }
};

inline BlockLimit image_of(const Layer& layer) { return {layer.rows.output, layer.columns.output}; }

// The largest block of an image, of at most `pixels`, for which fits(limit) holds, or one pixel. It
// is whole rows where one fits, and otherwise a multiple of `unit` columns where it can be.
template <class Fits>
BlockLimit largest_block(BlockLimit image, int64_t pixels, int64_t unit, const Fits& fits) {
  const int64_t width = image.columns;
  BlockLimit limit{std::clamp<int64_t>(pixels / width, 1, image.rows), std::min(width, pixels)};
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
  cpu::Split split_;
  int64_t row_blocks_ = 1, column_blocks_ = 1;
};

}  // namespace tilework::conv2d
