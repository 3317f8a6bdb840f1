#include "graph/passes/passes.h"
#include "ops/conv2d/plan.h"

namespace tilework::graph {
namespace {

const conv2d::Conv2DPlan* packing_plan(const Step& step) {
  const auto* plan = dynamic_cast<const conv2d::Conv2DPlan*>(step.plan.get());
  return plan != nullptr && plan->takes_packed_filter() ? plan : nullptr;
}

}  // namespace

void FilterPacker::count(const Program& program, Budget& budget) {
  for (const Step& step : program.steps) {
    if (const auto* plan = packing_plan(step))
      at_node(step.node, step.op, [&] { budget.spend(plan->packed_bytes()); });
  }
}

void FilterPacker::pack(Program& program) {
  // Once a filter has gone, another may come to lie at its address.
  std::erase_if(entries_, [](const auto& entry) {
    return entry.second.plain.expired() || entry.second.packed.expired();
  });
  for (Step& step : program.steps) {
    const auto* plan = packing_plan(step);
    if (plan == nullptr) continue;
    Operand& filter = step.inputs[conv2d::kFilter].value();
    const std::shared_ptr<const void> plain = program.buffers[filter.buffer].data;
    Entry& entry = entries_[{plain.get(), filter.tensor.strides, plan->filter_form()}];
    std::shared_ptr<const void> packed = entry.packed.lock();
    if (!packed) {
      packed = plan->pack_filter(plain.get(), nullptr).data;
      entry = {plain, packed};
    }
    filter.buffer = program.buffers.size();
    program.buffers.push_back({.home = Buffer::Home::kConstant, .data = packed});
  }
}

}  // namespace tilework::graph
