// A row of the elementwise table on each device, and as a step of a graph.
#pragma once

#include "lower/operator.h"
#include "ops/elementwise/table.h"

namespace tilework::elementwise {

struct Problem {
  size_t row;
  Coefficients coefficients;
  Tensor y;
  std::vector<Tensor> inputs;  // in y's shape

  std::vector<const Tensor*> operands() const {
    std::vector all{&y};
    for (const Tensor& input : inputs) all.push_back(&input);
    return all;
  }
};

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);
TILEWORK_WITH_CUDA std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu);

// Emits y = function(inputs), which broadcast to y's shape.
void emit_row(Lowering& out, size_t row, const Operand& y,
              const std::vector<const Operand*>& inputs, Coefficients coefficients = {});

template <class Function>
void emit(Lowering& out, const Operand& y, const std::vector<const Operand*>& inputs,
          Coefficients coefficients = {}) {
  emit_row(out, kRowOf<Function>, y, inputs, coefficients);
}

}  // namespace tilework::elementwise
