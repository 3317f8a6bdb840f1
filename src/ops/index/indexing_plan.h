// The steps that the operators with tensors of indices share. Both check every index first.
#pragma once

#include "lower/target.h"

namespace tilework::indexing {

// From contiguous i64 tuples, [..., sizes], to positions among all that `sizes` span, in i64. Each
// `batch_tuples` of them have a span of their own.
struct Flatten {
  Shape tuples, sizes;
  int64_t batch_tuples;
};

enum class Reduction : uint8_t { kNone, kAdd, kMultiply, kMax, kMin };

// y[..., index, ...] = reduce(that, update), in the order of `axis`. The inputs are the indices and
// the updates, of one shape. With a reduction the type is f32, f64, i64 or u64.
struct Scatter {
  Tensor y, indices, updates;
  int axis;
  Reduction reduction;
};

std::unique_ptr<Plan> plan_on_cpu(const Flatten& problem, const cpu::Machine& machine);
std::unique_ptr<Plan> plan_on_cpu(const Scatter& problem, const cpu::Machine& machine);

}  // namespace tilework::indexing
