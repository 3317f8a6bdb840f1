// A rough model, in cycles of a core that does two vector FMAs a cycle. It chooses the algorithm
// from one sample's shape, and cuts the work into items.
#pragma once

#include "ops/conv2d/cpu/layer.h"

namespace tilework::conv2d::cost {

inline constexpr double kTile = 12;        // starting and storing a register tile
inline constexpr double kRun = 4;          // starting a run of its reduction
inline constexpr double kItem = 600;       // setting up a work item
inline constexpr double kWakeTeam = 5000;  // starting and joining the threads
inline constexpr double kCopy = 1.5;       // staging or finishing a vector of adjacent elements
inline constexpr double kTranspose = 3.5;  // the same through a transpose

// Two cores that each write some channels of a pixel prefetch, and so steal, each other's lines.
inline constexpr double kCutPixel = 100;

template <class... Factors>
constexpr double product(Factors... factors) {
  return (static_cast<double>(factors) * ...);
}

// One step of a register tile: bound by the FMA units, by their latency or by loads.
inline double tile_step(int64_t rows, int64_t vectors) {
  return std::max({product(rows, vectors, 0.5), 4.0, product(rows + vectors, 0.5)});
}

// Moving `length` elements that lie `stride` bytes apart, when the other axis is `cross` apart.
inline double move(const Layer& layer, int64_t length, int64_t stride, int64_t cross) {
  const int64_t bytes = layer.bytes();
  const int64_t vectors = ceil_div(length, layer.kernels.lanes);
  if (stride == bytes) return product(vectors, kCopy) + 1;
  if (cross == bytes) return product(vectors, kTranspose) + 1;
  if (stride == 2 * bytes || stride == 4 * bytes)
    return product(vectors, stride / bytes, kCopy) + 1;
  return product(length, 1.2) + 1;
}

// Staging `words` channels of one pixel side by side.
inline double stage_pixel(const Layer& layer, int64_t words) {
  const bool whole_rows =
      layer.x.channel == layer.bytes() && layer.x.column == words * layer.bytes();
  return whole_rows ? product(words, kCopy) / product(layer.kernels.lanes)
                    : move(layer, words, layer.x.channel, layer.x.column);
}

// Streaming a panel of a packed filter that has `bytes` for each output channel.
inline double fetch(const Layer& layer, double bytes, int64_t channels) {
  const bool cached =
      product(layer.groups, layer.outputs, bytes) <= product(layer.machine.l3_bytes, 0.5);
  return product(bytes, channels, cached ? 1.0 / 12 : 1.0 / 4);
}

// The share of an axis's taps that lie inside the input.
double live_share(const Axis& axis);

}  // namespace tilework::conv2d::cost
