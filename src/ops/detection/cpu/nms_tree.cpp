#include "ops/detection/cpu/nms_tree.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "core/integer.h"

namespace tilework::nms {
namespace {

constexpr Box kNoBox{{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};

int64_t leaves_for(int64_t places) { return std::max<int64_t>(ceil_div(places, kFanOut), 1); }
int64_t inner_nodes_for(int64_t places) { return ceil_div(leaves_for(places) - 1, kFanOut - 1); }

float centre_of(const Box& box, size_t axis) { return box.low[axis] / 2 + box.high[axis] / 2; }

// Moves bit i of a byte to bit 2i.
uint32_t spread_bits(uint32_t bits) {
  bits = (bits | bits << 4) & 0x0f0f;
  bits = (bits | bits << 2) & 0x3333;
  return (bits | bits << 1) & 0x5555;
}

}  // namespace

int64_t tree_nodes(int64_t places) { return inner_nodes_for(places) + leaves_for(places); }

Tree empty_tree(TreeNode* nodes, int64_t places) {
  TreeNode empty;
  for (size_t axis = 0; axis < 2; ++axis) {
    empty.low[axis].fill(kNoBox.low[axis]);
    empty.high[axis].fill(kNoBox.high[axis]);
  }
  std::fill_n(nodes, tree_nodes(places), empty);
  return {nodes, inner_nodes_for(places)};
}

// A box with a NaN neither suppresses nor is suppressed, and so is left out.
void insert(const Tree& tree, int64_t place, const Box& box) {
  if (std::isunordered(box.low[0], box.high[0]) || std::isunordered(box.low[1], box.high[1]))
    return;
  for (int64_t at = tree.first_leaf * kFanOut + place; at >= 0; at = at / kFanOut - 1) {
    TreeNode& node = tree.nodes[at / kFanOut];
    for (size_t axis = 0; axis < 2; ++axis) {
      float &low = node.low[axis][at % kFanOut], &high = node.high[axis][at % kFanOut];
      low = std::min(low, box.low[axis]);
      high = std::max(high, box.high[axis]);
    }
  }
}

void number_along_curve(std::span<const Box> boxes, int32_t* places, int32_t* starts) {
  const int side = 1 << std::min((static_cast<int>(std::bit_width(boxes.size())) - 1) / 2, 8);
  Box centres = kNoBox;
  for (const Box& box : boxes) {
    for (size_t axis = 0; axis < 2; ++axis) {
      const float centre = centre_of(box, axis);
      if (!std::isfinite(centre)) continue;
      centres.low[axis] = std::min(centres.low[axis], centre);
      centres.high[axis] = std::max(centres.high[axis], centre);
    }
  }
  const auto cell_along = [&, cells = static_cast<float>(side)](const Box& box, size_t axis) {
    const float at = (centre_of(box, axis) - centres.low[axis]) *
                     (cells / (centres.high[axis] - centres.low[axis]));
    return spread_bits(at > 0 ? static_cast<uint32_t>(std::min(at, cells - 1)) : 0);
  };

  // A counting sort by cell.
  const std::span cells(starts, static_cast<size_t>(side) * side + 1);
  std::ranges::fill(cells, 0);
  for (size_t i = 0; i < boxes.size(); ++i) {
    places[i] = static_cast<int32_t>(cell_along(boxes[i], 0) | cell_along(boxes[i], 1) << 1);
    ++cells[places[i] + 1];
  }
  std::partial_sum(cells.begin(), cells.end(), cells.begin());
  for (size_t i = 0; i < boxes.size(); ++i) places[i] = cells[places[i]]++;
}

}  // namespace tilework::nms
