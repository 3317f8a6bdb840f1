// Conv2D's part of the cost model. It chooses the algorithm from one sample's shape.
#pragma once

#include "cpu/cost.h"
#include "ops/conv/cpu/layer.h"

namespace tilework::conv2d::cost {

using namespace cpu::cost;

// Winograd's transforms of one vector of channels: a tile's inputs, its outputs, and nine taps.
inline constexpr double kInputTransform = 112, kOutputTransform = 87, kFilterTransform = 48;

// One vector of a depthwise layer.
inline constexpr double kSlidingTap = 0.54;  // whose input is loaded once for a row of taps
inline constexpr double kLoneTap = 0.66;     // whose input is loaded for it alone
inline constexpr double kFinish = 0.8;       // its bias and its store

// Reading one word that another step has left in L2.
inline constexpr double kWordFromL2 = 0.1;

// In a network, a core that takes only some output channels reads pixels that another one wrote.
inline constexpr double kWordFromOtherCore = 1.3;

// Two cores that each write part of a pixel, or of a plane, prefetch and so steal each other's
// lines.
inline constexpr double kCut = 100;

// The rows of a transpose that lie whole ways of L1 apart all fall in one set.
inline constexpr int64_t kWayBytes = 4096;
inline constexpr double kAliased = 2.5;

// Intel does two FMAs of 64 bytes in a clock cycle, where Zen 4 does one. It transforms and streams
// no faster, so those take twice as many of the model's cycles.
inline double non_fma_cycles(const Layer& layer, double cycles) {
  return layer.machine.is_intel && layer.kernels.lanes == 16 ? 2 * cycles : cycles;
}

// Moving `length` elements that lie `stride` bytes apart, when the other axis is `cross` apart.
inline double move(const Layer& layer, int64_t length, int64_t stride, int64_t cross) {
  const int64_t bytes = layer.bytes();
  const int64_t vectors = ceil_div(length, layer.kernels.lanes);
  if (stride == bytes) return product(vectors, kCopy) + 1;
  if (cross == bytes) {
    const bool is_aliased = stride % kWayBytes == 0 && length >= layer.kernels.lanes;
    return product(vectors, kTranspose, is_aliased ? kAliased : 1) + 1;
  }
  if (stride == 2 * bytes || stride == 4 * bytes)
    return product(vectors, stride / bytes, kCopy) + 1;
  return product(length, kGather) + 1;
}

// Staging one pixel's input channels side by side as `words` words, from pixels that lie `step`
// bytes apart.
inline double stage_pixel(const Layer& layer, int64_t words, int64_t step) {
  if (words == 3 && step == layer.bytes())
    return product(words, kTranspose) / product(layer.kernels.lanes);
  const bool whole_rows = layer.x.channel == layer.bytes() && step == layer.inputs * layer.bytes();
  return whole_rows ? product(words, kCopy) / product(layer.kernels.lanes)
                    : move(layer, words, layer.x.channel, step);
}

// Streaming a panel of a packed filter that has `bytes` for each output channel, and that was read
// a moment ago. What fits L2 is still there.
inline double fetch_again(const Layer& layer, double bytes, int64_t channels) {
  const double filter = product(layer.groups, layer.outputs, bytes);
  const double beyond_l2 = std::max(0.0, 1 - product(layer.machine.l2_bytes) / filter);
  const bool cached = filter <= product(layer.machine.l3_bytes, 0.5);
  return non_fma_cycles(
      layer, product(bytes, channels, beyond_l2, cached ? kByteFromCache : kByteFromMemory));
}

// The same, `passes` times in one call. A network's filters first come from memory.
inline double fetch(const Layer& layer, double bytes, int64_t channels, int64_t passes) {
  const double again = fetch_again(layer, bytes, channels);
  return product(passes - 1, again) +
         (layer.in_network ? non_fma_cycles(layer, product(bytes, channels, kByteFromMemory))
                           : again);
}

// The share of an axis's taps that lie inside the input.
double live_share(const Axis& axis);

}  // namespace tilework::conv2d::cost
