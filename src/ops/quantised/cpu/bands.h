// Cuts a depthwise layer into items: a band of y's rows, for some chunks of channels.
#pragma once

#include "cpu/cost.h"
#include "cpu/split.h"
#include "cpu/threads.h"
#include "ops/quantised/quantised_plan.h"

namespace tilework::quantised {

class Bands {
 public:
  Bands() = default;

  // A chunk has `chunk` channels, and one of its pixels takes so many cycles.
  Bands(const Layer& layer, int64_t chunk, double cycles, const cpu::Machine& machine)
      : samples_(layer.samples),
        rows_(layer.axes[1].output),
        channels_(layer.groups),
        chunk_(chunk),
        chunks_(ceil_div(channels_, chunk)) {
    constexpr double kCutPixel = 50;  // cycles, where two cores each write a part of one
    const conv2d::Axis& columns = layer.axes[2];
    const double row = cpu::cost::product(columns.output, cycles);
    // A band's rows of x stay in L2 while the chunks pass over them.
    const int64_t band =
        machine.l2_bytes / 4 /
        std::max<int64_t>(saturating_product({layer.axes[1].stride, columns.input, channels_}), 1);
    split_ =
        cpu::choose_split({.copies = samples_,
                           .row_units = rows_,
                           .most_row_units = std::max<int64_t>(band, 8),
                           .column_units = chunks_,
                           .most_column_units = chunks_,
                           .cycles_for_both = row,
                           .cycles_for_row_unit = cpu::cost::product(columns.output, kCutPixel),
                           .cycles_for_column_unit = row / 2},
                          machine.threads);
  }

  int threads() const { return split_.threads; }

  // Calls body(sample, rows, the channels of one chunk, thread).
  template <class Body>
  void for_each(const Body& body) const {
    cpu::parallel_for(threads(), items(), [&](int64_t item, int thread) {
      const Range chunks = share(chunks_, split_.column_blocks, item % split_.column_blocks);
      item /= split_.column_blocks;
      const Range rows = share(rows_, split_.row_blocks, item % split_.row_blocks);
      for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk)
        body(item / split_.row_blocks, rows, piece(channels_, chunk_, chunk), thread);
    });
  }

  std::string describe() const {
    return text("chunks of ", chunk_, " channels, ", cpu::describe_split(items(), threads()));
  }

 private:
  int64_t items() const { return samples_ * split_.row_blocks * split_.column_blocks; }

  int64_t samples_ = 0, rows_ = 0, channels_ = 0, chunk_ = 0, chunks_ = 0;
  cpu::Split split_;
};

}  // namespace tilework::quantised
