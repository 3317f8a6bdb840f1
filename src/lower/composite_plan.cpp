#include "lower/composite_plan.h"

#include "lower/assembler.h"

namespace tilework {
namespace {

class Composite final : public Plan {
 public:
  explicit Composite(Program program) : program_(std::move(program)) {}

  void run(const Call& call) const override { program_.run(call); }
  int64_t workspace_bytes() const override { return program_.arena_bytes; }

  std::string describe() const override {
    const std::vector<Step>& steps = program_.steps;
    if (steps.empty()) return "nothing to do";
    const std::string last = steps.back().plan->describe();
    return steps.size() == 1 ? last : text(steps.size(), " steps, the last: ", last);
  }

 private:
  Program program_;
};

}  // namespace

std::unique_ptr<Plan> plan_composite(const Target& target, const Tensors& inputs,
                                     const Tensors& outputs,
                                     const std::function<void(const Inputs&, Lowering&)>& lower) {
  Lowering lowering(target, inputs.size() + outputs.size());
  Inputs operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) operands[i] = Operand{.tensor = *inputs[i], .buffer = i};
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    lowering.outputs.push_back({.tensor = *outputs[i], .buffer = inputs.size() + i});
  lower(operands, lowering);
  return std::make_unique<Composite>(assemble(lowering.finish(), inputs.size()));
}

}  // namespace tilework
