// A tensor without gaps, as operators see it that work along some of its axes.
#pragma once

#include <cstdint>

namespace tilework {

// It lies as [outer][length][inner], and a slice is the `length` elements at one outer and inner
// position. With an inner size of 1 the slices are called rows, and otherwise columns.
struct Slices {
  int64_t outer = 1, length = 1, inner = 1;

  int64_t count() const { return outer * inner; }
  int64_t start(int64_t outer_index, int64_t inner_index) const {
    return outer_index * length * inner + inner_index;
  }
};

}  // namespace tilework
