// NMS, for its descriptor: the step that gives every index and the number that count.
#pragma once

#include "lower/operator.h"

namespace tilework::nms::ranked {

extern const Prototype kMeasuring;

// Checks the inputs' shapes, whose sizes may be unknown, and gives the number of boxes.
int64_t count_boxes(const Inputs& in);

void suppress(const Inputs& in, Lowering& out, double iou_threshold);

}  // namespace tilework::nms::ranked
