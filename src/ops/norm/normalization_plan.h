// The normalisations, over tensors without gaps. Every intermediate is f32.
#pragma once

#include "core/slices.h"
#include "lower/target.h"

namespace tilework::normalization {

enum class Kind : uint8_t { kSoftmax, kLogSoftmax, kLayer, kRms, kL1, kL2 };

// Each slice on its own. The inputs are x, and an optional scale and bias of `length` f32 values.
// y lies as x does, and may be x.
struct Problem {
  Kind kind;
  DataType type;
  Slices slices;
  float epsilon = 0;
};

// Each group of one sample's channels on its own. The scale and bias are f32, for each channel.
struct Groups {
  DataType type;
  int64_t samples, channels, pixels, groups;
  bool channels_last;
  double epsilon;
};

// In place on [..., queries, keys], with contiguous rows. The last query sees every key, and each
// earlier one a key fewer. The scores that it does not see become zeros.
struct CausalSoftmax {
  Tensor scores;
};

std::unique_ptr<Plan> plan_on_cpu(const CausalSoftmax& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Groups& problem, const cpu::Machine& machine);

}  // namespace tilework::normalization
