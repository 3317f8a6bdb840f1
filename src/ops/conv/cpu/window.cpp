#include "ops/conv/cpu/window.h"

namespace tilework::conv2d {

WindowAxis::WindowAxis(const Axis& axis, Range outputs)
    : first{axis.position(outputs.begin, 0), 1, 0},
      output_step(axis.stride),
      tap_step(axis.dilation) {
  first.count = axis.span(outputs.size());
  if (saturating_product({axis.taps, outputs.size()}) < first.count) {
    first.step = axis.stride;
    first.count = outputs.size();
    runs = axis.taps;
    run_distance = axis.dilation;
    output_step = 1;
    tap_step = outputs.size();
  }
}

void stage_pixels(const Layer& layer, const Run& rows, const Run& columns, int64_t row_pixels,
                  const ChannelStaging& to) {
  const Range live_rows = rows.inside(layer.rows.input);
  const Range live_columns = columns.inside(layer.columns.input);
  if (live_rows.empty() || live_columns.empty()) return;
  const int64_t width = live_columns.size();
  const int64_t row_stride = rows.step * layer.x.row;
  const int64_t row_pitch = row_pixels * to.pitch;
  const auto stage = to.kernel->pack;
  float* out = to.data + live_rows.begin * row_pitch + live_columns.begin * to.pitch;
  Source from{.data = to.x + layer.x.offset(0, 0, rows.start + live_rows.begin * rows.step,
                                            columns.start + live_columns.begin * columns.step),
              .type = layer.type,
              .row_stride = columns.step * layer.x.column,
              .column_stride = layer.x.channel * to.kernel->depth_step,
              .depth_stride = layer.x.channel};

  if (to.pitch == to.words && from.row_stride == to.words * from.column_stride) {
    // An image row is one run of words on both sides.
    from.row_stride = row_stride;
    stage(from, live_rows.size(), width * to.words, {out, row_pitch});
  } else if (row_stride == width * from.row_stride) {
    // The pixels are one run in x, which keeps transposes whole on narrow images.
    stage(from, live_rows.size() * width, to.words, {out, to.pitch, width, row_pitch});
  } else {
    for (int64_t row = 0; row < live_rows.size();
         ++row, from.data += row_stride, out += row_pitch) {
      stage(from, width, to.words, {out, to.pitch});
    }
  }
}

namespace {

// Calls body(rows, columns, first pixel) for each rectangle of runs in the window.
template <class Body>
void for_each_rectangle(const Window& window, const Body& body) {
  for (int64_t i = 0; i < window.rows.runs; ++i) {
    for (int64_t j = 0; j < window.columns.runs; ++j) {
      const Run rows = window.rows.run(i);
      const Run columns = window.columns.run(j);
      body(rows, columns, i * rows.count * window.columns.size() + j * columns.count);
    }
  }
}

}  // namespace

void stage_window(const Layer& layer, const Window& window, const ChannelStaging& to) {
  for_each_rectangle(window, [&](const Run& rows, const Run& columns, int64_t pixel) {
    ChannelStaging part = to;
    part.data += pixel * to.pitch;
    stage_pixels(layer, rows, columns, window.columns.size(), part);
  });
}

void zero_padding(const Layer& layer, const Window& window, float* data, int64_t pitch) {
  for_each_rectangle(window, [&](const Run& rows, const Run& columns, int64_t pixel) {
    zero_outside(data + pixel * pitch, window.columns.size() * pitch, rows.count, columns.count,
                 pitch, rows.inside(layer.rows.input), columns.inside(layer.columns.input));
  });
}

void zero_outside(float* data, int64_t row_pitch, int64_t height, int64_t width, int64_t cell,
                  Range rows, Range columns) {
  if (rows.size() == height && columns.size() == width) return;
  for (int64_t row = 0; row < height; ++row, data += row_pitch) {
    const Range kept = row >= rows.begin && row < rows.end ? columns : Range{};
    std::fill(data, data + kept.begin * cell, 0.0f);
    std::fill(data + kept.end * cell, data + width * cell, 0.0f);
  }
}

}  // namespace tilework::conv2d
