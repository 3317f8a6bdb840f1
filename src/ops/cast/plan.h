// Cast on each device, and as a step of a graph.
#pragma once

#include "ops/cast/spec.h"
#include "ops/operator.h"

namespace tilework::cast {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

inline void emit(Lowering& out, const Operand& y, const Operand& x) {
  if (y.tensor.elements() > 0) out.emit(out.target.plan(Problem{y.tensor, x.tensor}), {&x}, {&y});
}

}  // namespace tilework::cast
