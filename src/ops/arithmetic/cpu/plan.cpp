#include "ops/arithmetic/plan.h"

#include "cpu/map.h"
#include "ops/arithmetic/cpu/kernels.h"

namespace tilework::arithmetic {

void emit(Lowering& out, Function function, const Operand& y,
          std::initializer_list<const Operand*> inputs, Line line) {
  std::vector<Tensor> tensors;
  for (const Operand* input : inputs) tensors.push_back(input->broadcast_to(y.tensor.shape).tensor);
  std::vector operands{&y.tensor};
  for (const Tensor& tensor : tensors) operands.push_back(&tensor);
  const cpu::MapKernel chosen = TILEWORK_FOR_ISA(out.machine.isa, kernel)(function, y.tensor.type);
  out.emit(std::make_unique<cpu::MapPlan<Line>>("arithmetic", cpu::Map(operands, 1, out.machine),
                                                chosen, line),
           inputs, {&y});
}

}  // namespace tilework::arithmetic
