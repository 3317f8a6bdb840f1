// The greedy loop of non-maximum suppression: each candidate is kept unless an earlier one that was
// kept overlaps it too much.
#pragma once

#include "core/workspace.h"
#include "ops/detection/cpu/nms_tree.h"

namespace tilework::nms {

// How many boxes enter the tree as they come. Arranging them pays only if many more may follow.
inline int64_t kept_in_order(int64_t most) { return most <= 2 * kFewKept ? most : kFewKept; }

// Where one list's kept boxes lie in the scratch memory.
struct GreedyScratch {
  // For up to `candidates`, of which up to `most` are kept.
  GreedyScratch(int64_t candidates, int64_t most, Reservation& scratch) {
    const int64_t by_position = kept_in_order(most) < most ? candidates : 0;
    nodes = scratch.reserve<TreeNode>({tree_nodes(std::max(by_position, most))});
    boxes = scratch.reserve<Box>({by_position});
    places = scratch.reserve<int32_t>({by_position});
    starts = scratch.reserve<int32_t>({by_position + 1});
  }

  Slot<TreeNode> nodes;
  Slot<Box> boxes;
  Slot<int32_t> places, starts;
};

// The candidates are numbered in any order, and box_of(number) gives their boxes.
template <class BoxOf>
class Greedy {
 public:
  Greedy(cpu::Isa isa, float iou_threshold, int64_t candidates, int64_t most, BoxOf box_of,
         const GreedyScratch& slots, std::byte* scratch)
      : is_suppressed_(TILEWORK_FOR_ISA(isa, is_suppressed)),
        threshold_(iou_threshold),
        candidates_(candidates),
        in_order_(kept_in_order(std::min(candidates, most))),
        box_of_(box_of),
        boxes_(slots.boxes.in(scratch)),
        places_(slots.places.in(scratch)),
        starts_(slots.starts.in(scratch)),
        tree_(empty_tree(slots.nodes.in(scratch), in_order_)) {}

  // Candidates must be offered by falling score, until at most `most` have been kept.
  bool keeps(int64_t candidate) {
    const Box box = count_ > in_order_ ? boxes_[candidate] : box_of_(candidate);
    if (is_suppressed_(box, tree_, threshold_)) return false;
    if (count_ < kFewKept) first_kept_[count_] = static_cast<int32_t>(candidate);
    if (count_ == in_order_) arrange_by_position();
    insert(tree_, count_ < in_order_ ? count_ : places_[candidate], box);
    ++count_;
    return true;
  }

 private:
  // This pays only once it turns out that many boxes are kept.
  void arrange_by_position() {
    const std::span boxes(boxes_, candidates_);
    for (int64_t i = 0; i < candidates_; ++i) boxes[i] = box_of_(i);
    number_along_curve(boxes, places_, starts_);
    tree_ = empty_tree(tree_.nodes, candidates_);
    for (const int32_t kept : first_kept_) insert(tree_, places_[kept], boxes[kept]);
  }

  bool (*is_suppressed_)(const Box&, const Tree&, float);
  float threshold_;
  int64_t candidates_, in_order_, count_ = 0;
  BoxOf box_of_;
  Box* boxes_;
  int32_t *places_, *starts_;
  Tree tree_;
  std::array<int32_t, kFewKept> first_kept_{};
};

}  // namespace tilework::nms
