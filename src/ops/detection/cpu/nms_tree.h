// Builds the tree of kept boxes. Each has a place among the leaves, and any numbering of the places
// gives the same answers. One that keeps neighbours together gives them from few leaves.
#pragma once

#include <bit>
#include <span>

#include "ops/detection/cpu/nms_kernels.h"

namespace tilework::nms {

// So few kept boxes are quicker to look through than all the candidates are to put in order.
inline constexpr int64_t kFewKept = 256;

// Boxes enter the tree in the order of these: the highest score has the lowest.
inline uint32_t falling_key(float score) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0f);
  return score < 0 ? bits : bits ^ 0x7fffffff;
}

int64_t tree_nodes(int64_t places);
Tree empty_tree(TreeNode* nodes, int64_t places);
void insert(const Tree& tree, int64_t place, const Box& box);

// Numbers the boxes along a Z-shaped curve through a grid over their centres. `starts` is scratch,
// one longer than the other two.
void number_along_curve(std::span<const Box> boxes, int32_t* places, int32_t* starts);

}  // namespace tilework::nms
