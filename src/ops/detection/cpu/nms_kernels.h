// Compares one box with those that have been kept, which lie in a tree of bounding boxes.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/dispatch.h"

namespace tilework::nms {

template <class T>
struct Corners {
  std::array<T, 2> low, high;
};
using Box = Corners<float>;

inline constexpr int kFanOut = 16;

// A leaf holds kept boxes. Box j of inner node i bounds those of node i * kFanOut + j + 1. A place
// that is empty has its low corner at infinity, and its high one at minus infinity.
using TreeNode = Corners<std::array<float, kFanOut>>;

struct Tree {
  TreeNode* nodes;
  int64_t first_leaf;
};

// Whether the IoU with any box in the tree is above the threshold, which must not be negative.
TILEWORK_DECLARE_PER_ISA(bool is_suppressed(const Box& box, const Tree& kept, float threshold);)

}  // namespace tilework::nms
