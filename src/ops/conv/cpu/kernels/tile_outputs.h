// Finishes one vector of channels of a Winograd tile, and judges whether its outputs may stand.
//
// Every output of a tile has a rounding error in proportion to the tile's largest terms, even where
// its own window lacks them. The precision rule allows an output 10 * 2^-13 of its magnitude, or as
// much of a sixteenth of its own scale. The first costs a comparison. An output that fails it is
// nearly always small by cancellation, and a few terms of its scale then settle the second.
#pragma once

#include "cpu/simd/epilogue.h"
#include "ops/conv/cpu/conv2d_kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {

using namespace tilework::TILEWORK_ISA;

// As integers, which more ports compare, and among which a NaN is the largest.
TILEWORK_INLINE Ints magnitudes_of(Floats values) { return as<Ints>(VectorMath::abs(values)); }

template <size_t Count>
TILEWORK_INLINE Ints largest_of(const Floats (&values)[Count], Ints largest = Ints{}) {
  TILEWORK_UNROLL
  for (const Floats value : values) {
    const Ints size = magnitudes_of(value);
    largest = size > largest ? size : largest;
  }
  return largest;
}

class LaneMagnitudes {
 public:
  TILEWORK_INLINE void include(Floats magnitudes) {
    sum_ += magnitudes;
    largest_ = at_least(largest_, magnitudes);
  }
  TILEWORK_INLINE Magnitudes total() const {
    return {across_lanes(sum_, [](Floats a, Floats b) { return a + b; })[0],
            across_lanes(largest_, [](Floats a, Floats b) { return at_least(a, b); })[0]};
  }

 private:
  Floats sum_{}, largest_{};
};

class TileOutputs {
 public:
  TILEWORK_INLINE TileOutputs(const PanelEpilogue& panel, int64_t channel)
      : factor_(load(panel.factor + channel)),
        bias_(load(panel.bias + channel)),
        panel_(panel),
        channel_(channel) {}

  // Stores the first `count` of a line's four sums.
  TILEWORK_INLINE void write(const Floats (&sums)[4], const Activation* activation, float* y,
                             int64_t pitch, int64_t count) {
    Floats outputs[4];
    TILEWORK_UNROLL
    for (int i = 0; i < 4; ++i) {
      outputs[i] = multiply_add(sums[i], factor_, bias_);
      if (i > 0 && i >= count) [[unlikely]]
        continue;
      const Ints size = magnitudes_of(outputs[i]);
      largest_ = size > largest_ ? size : largest_;
      smallest_ = size < smallest_ ? size : smallest_;
    }
    activate(outputs, activation);
    TILEWORK_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (i < count) store(y + i * pitch, outputs[i]);
    }
  }

  // Once every line is written. If true, each output must pass confirm().
  TILEWORK_INLINE bool is_in_doubt(float input_size) {
    const Floats terms =
        load(panel_.largest_weight + channel_) * (input_size * (1 / kTermsOverScale));
    least_scale_ = at_least(as<Floats>(largest_) * (1 / kOutputsOverScale), terms);
    threshold_ = VectorMath::abs(bias_) < least_scale_ ? least_scale_ * (1.0f / 16) : Floats{};
    return any((as<Floats>(smallest_) < threshold_) | (largest_ >= kInfinity));
  }

  TILEWORK_INLINE bool confirm(Floats sum, int64_t row, int64_t column) {
    if (any(largest_ >= kInfinity)) return false;
    uint32_t lanes = lane_bits(VectorMath::abs(multiply_add(sum, factor_, bias_)) < threshold_);
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      if (++probes_ > kMostProbes ||
          !panel_.probe->reaches(row, column, channel_ + lane, least_scale_[lane]))
        return false;
    }
    return true;
  }

 private:
  // An own scale absorbs the error if it is at least these parts of two bounds. The tile's largest
  // output bounds sums whose terms agree in sign; its inputs times the largest weight, the others.
  static constexpr float kOutputsOverScale = 32, kTermsOverScale = 1280;
  static constexpr int kMostProbes = 2 * kLanes;  // more would cost as much as the direct tile
  static constexpr int32_t kInfinity = 0x7f800000;

  Floats factor_, bias_, least_scale_{}, threshold_{};
  Ints largest_{}, smallest_ = broadcast<Ints>(kInfinity);
  const PanelEpilogue& panel_;
  int64_t channel_;
  int probes_ = 0;
};

}  // namespace tilework::conv2d::TILEWORK_ISA
