// The arithmetic that the devices share, in the form of core/activations.h.
#pragma once

#include <array>

#include "ops/elementwise/functions/transcendental.h"

namespace tilework::boxes {

// Along one axis.
template <class V>
struct Decoding {
  V shift_mean, shift_std, growth_mean, growth_std;
  V most_growth, lowest, highest;  // which may be infinite
};

template <class V>
struct Interval {
  V low, high;
};

// Each corner moves from the anchor's own, so that zero deltas give it back exactly.
template <class Math, class V>
TILEWORK_MATH Interval<V> decode(const Decoding<V>& c, Interval<V> anchor, V shift, V growth) {
  const auto clamp = [](V x, V low, V high) { return Math::at_most(Math::at_least(x, low), high); };
  const V size = anchor.high - anchor.low + 1, centre = Math::fma(shift, c.shift_std, c.shift_mean);
  const V logarithm =
      clamp(Math::fma(growth, c.growth_std, c.growth_mean), -c.most_growth, c.most_growth);
  const V spread = functions::Expm1::of<Math>({}, logarithm) * 0.5f;
  return {clamp(Math::fma(size, centre - spread, anchor.low), c.lowest, c.highest),
          clamp(Math::fma(size, centre + spread, anchor.high), c.lowest, c.highest)};
}

// A NaN corner reaches the result through its box's area.
template <class Math, class V>
TILEWORK_MATH V iou(const std::array<V, 4>& a, const std::array<V, 4>& b) {
  const auto area = [](const std::array<V, 4>& box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
  };
  const auto shared = [&](int axis) {
    return Math::at_least(
        Math::at_most(a[2 + axis], b[2 + axis]) - Math::at_least(a[axis], b[axis]), Math::splat(0));
  };
  const V both = shared(0) * shared(1);
  return both / (area(a) + area(b) - both);
}

}  // namespace tilework::boxes
