// Copies weights from a packed filter back to their places in a plain one.
#pragma once

#include "ops/conv/cpu/layer.h"

namespace tilework::conv2d {

// Where one output channel's weights lie in a packed filter, in the layer's own type. A word holds
// `depth_step` adjacent input channels, and the steps count bytes.
struct PackedWeights {
  const std::byte* data;  // the first tap of the first input channel to copy
  int64_t word_step, tap_step;
  int64_t depth_step = 1;
};

// Copies every tap of those input channels. `output` counts the channels of all the groups.
void unpack_weights(const Layer& layer, const PackedWeights& from, int64_t output, Range inputs,
                    std::byte* filter);

}  // namespace tilework::conv2d
