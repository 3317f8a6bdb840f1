// Folds the axes that several tensors are walked over together into as few as their strides allow.
#pragma once

#include <array>
#include <span>

#include "core/tensor.h"

namespace tilework {

inline constexpr size_t kMaxOperands = 4;
using Offsets = std::array<int64_t, kMaxOperands>;  // in bytes, one for each operand

struct LoopAxis {
  int64_t size = 1;
  Offsets strides{};
};

// Outermost axis first.
struct Loop {
  std::vector<LoopAxis> axes;
  Offsets origin{};

  // Over tensors of one shape.
  static Loop over(std::span<const Tensor* const> tensors);

  int64_t elements() const;

  // Removes and returns the innermost axis, or one of size 1 if none is left.
  LoopAxis take_innermost();
};

// The same elements in operand 0's memory order: axes of size 1 are dropped, reversed ones turned
// round, and neighbours merged where every operand allows. Axes that operand 0 repeats come first.
// With `pin_last`, the last axis stays innermost and keeps its direction.
Loop fold(Loop loop, bool pin_last = false);

// Steps through a loop's positions in order, without dividing.
class Odometer {
 public:
  Odometer(const Loop& loop, int64_t position);

  const Offsets& offsets() const { return offsets_; }
  int64_t index(size_t axis) const { return indices_[axis]; }

  void advance() {
    for (size_t axis = axes_.size(); axis-- > 0;) {
      const bool wraps = ++indices_[axis] == axes_[axis].size;
      const int64_t steps = wraps ? 1 - axes_[axis].size : 1;
      for (size_t i = 0; i < kMaxOperands; ++i) offsets_[i] += steps * axes_[axis].strides[i];
      if (!wraps) return;
      indices_[axis] = 0;
    }
  }

 private:
  std::span<const LoopAxis> axes_;
  Offsets offsets_;
  std::array<int64_t, kMaxRank + 2> indices_;
};

}  // namespace tilework
