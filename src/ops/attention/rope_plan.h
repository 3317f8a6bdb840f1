// Rotates pairs of values in each head, by the angles in the tables' row for its token. With
// `partner` the other value of a pair, negated for the pair's first, y is x * cos + partner * sin.
#pragma once

#include <optional>

#include "lower/target.h"

namespace tilework::rope {

enum Input : uint8_t { kX, kCos, kSin, kPositions };

struct Problem {
  Tensor y, x;                      // [batch, tokens, heads, size]; y may lie exactly over x
  Tensor cos, sin;                  // f32 [batch, tokens, size], or with positions [1, rows, size]
  std::optional<Tensor> positions;  // u64 [tokens]: each one's row
  bool interleaved;                 // a pair is two neighbours, and else one value from each half
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::rope
