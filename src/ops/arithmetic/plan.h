// Elementwise arithmetic on each device, and as a step of a graph.
#pragma once

#include "ops/arithmetic/spec.h"
#include "ops/operator.h"

namespace tilework::arithmetic {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

// Emits y = function(inputs), which broadcast to y's shape.
void emit(Lowering& out, Function function, const Operand& y,
          std::initializer_list<const Operand*> inputs, Line line = {});

}  // namespace tilework::arithmetic
