// Rows of x by the matrices that they choose: y[i] = x[i / choices] weights[groups[i]].
#pragma once

#include "lower/target.h"

namespace tilework::experts {

// x, y and the i64 groups are contiguous, and the groups are within range.
struct Problem {
  Tensor weights;  // [groups, depth, columns]
  int64_t rows, choices;
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::experts
