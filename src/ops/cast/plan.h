// Conversion between f32, f16 and bf16, rounding to nearest even.
#pragma once

#include "ops/operator.h"

namespace tilework::cast {

struct Problem {
  Tensor y, x;  // of one shape
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

inline void emit(Lowering& out, const Operand& y, const Operand& x) {
  out.emit(out.target.plan(Problem{y.tensor, x.tensor}), {&x}, {&y});
}

}  // namespace tilework::cast
