// Builds the tree of kept boxes. Each has a place among the leaves, and any numbering of the places
// gives the same answers. One that keeps neighbours together gives them from few leaves.
#pragma once

#include <span>

#include "ops/nms/cpu/kernels.h"

namespace tilework::nms {

int64_t tree_nodes(int64_t places);
Tree empty_tree(TreeNode* nodes, int64_t places);
void insert(const Tree& tree, int64_t place, const Box& box);

// Numbers the boxes along a Z-shaped curve through a grid over their centres. `starts` is scratch,
// one longer than the other two.
void number_along_curve(std::span<const Box> boxes, int32_t* places, int32_t* starts);

}  // namespace tilework::nms
