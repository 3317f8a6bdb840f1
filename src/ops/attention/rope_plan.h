// Rotates each pair of neighbours in place, by the angles in the tables' row for its token.
#pragma once

#include "lower/target.h"

namespace tilework::rope {

enum Input : uint8_t { kPositions, kSin, kCos };

// t is [tokens, heads, size] and the positions u64 [tokens]. The tables are f32 [rows, size].
struct Problem {
  Tensor t, positions, sin, cos;
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::rope
