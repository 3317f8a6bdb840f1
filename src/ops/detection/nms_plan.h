// Greedy non-maximum suppression, for each sample and class on its own.
#pragma once

#include "lower/target.h"

namespace tilework::nms {

// The inputs are contiguous f32: boxes, [samples][boxes][4]; scores, [samples][classes][boxes]; and
// the optional thresholds of IoU and of score. The outputs are i64: room for `most` rows of
// [sample, class, box] for each class, and the number of rows that are filled.
struct Problem {
  int64_t samples, classes, boxes, most;
  bool centred;  // a box is its centre and size, or else two opposite corners
};

// One list, as torchvision has it. The inputs are contiguous: f32 boxes and scores, and optional
// i64 classes. The outputs are i64: the kept indices by falling score and then -1, and their
// number.
struct Ranked {
  int64_t boxes;
  float iou_threshold;
};

std::unique_ptr<Plan> plan_on_cpu(const Ranked& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::nms
