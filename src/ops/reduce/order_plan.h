// Finds the first elements of each slice in an order, and writes their indices as i64.
#pragma once

#include "core/slices.h"
#include "lower/target.h"

namespace tilework::order {

struct Order {
  bool largest;    // comes first
  bool nan_first;  // or else last
  bool latest;     // of equal elements comes first
};

// The indices lie as [outer][count][inner].
struct Problem {
  DataType type;
  Slices slices;
  int64_t count;
  Order order;
};

// Draws an index among the largest of a row of logits. The second input is a Draw.
struct Sampling {
  Tensor logits;
};

struct Draw {
  float random;  // from 0 to 1
  float top_p;
  int top_k;
  float temperature;
};

std::unique_ptr<Plan> plan_on_cpu(const Sampling& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::order
