// Running sums and products along each slice. y lies as x does.
#pragma once

#include "core/slices.h"
#include "lower/target.h"

namespace tilework::cumulative {

enum class Total : uint8_t { kSum, kProduct, kLogSumExp };

struct Problem {
  DataType type;  // f32, which runs in f64; f64; or i64, which wraps
  Slices slices;
  Total total;
  bool exclusive, reverse;
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::cumulative
