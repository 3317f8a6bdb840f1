// NonZero's two steps, over a contiguous mask of bytes that are 0 or 1.
#pragma once

#include "lower/target.h"

namespace tilework::nonzero {

inline constexpr int64_t kBlock = 32768;  // elements that a thread takes at a time

// From the mask to its number of ones, and the number before each block.
struct Count {
  int64_t elements;
};

// From the mask and those starts to the ones' indices, [axis][one].
struct Write {
  Tensor mask;
  int64_t count;
};

std::unique_ptr<Plan> plan_on_cpu(const Count& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Write& problem, const cpu::Machine& machine);

}  // namespace tilework::nonzero
