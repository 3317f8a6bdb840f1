// The base of the depthwise algorithms that read each channel's taps in order.
#pragma once

#include "ops/conv/cpu/algorithm.h"

namespace tilework::conv2d {

// A packed filter is [channel][row][column] in its own type, as a contiguous one lies.
class ChannelFilters : public Algorithm {
 protected:
  using Algorithm::Algorithm;

  void schedule(std::string_view name, int64_t items, int threads);

  // In f32, times their factors.
  const float* fetch_weights(const Operands& operands, Range channels, float* staged) const;

  const int64_t channels_ = layer_.groups * layer_.outputs;

 private:
  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* scratch) const final;
  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const final;
};

}  // namespace tilework::conv2d
