#include "graph/passes/passes.h"
#include "ops/conv2d/plan.h"

namespace tilework::graph {
namespace {

const conv2d::Conv2DPlan* packing_plan(const Step& step) {
  const auto* plan = dynamic_cast<const conv2d::Conv2DPlan*>(step.plan.get());
  return plan != nullptr && plan->takes_packed_filter() ? plan : nullptr;
}

}  // namespace

void ConstantPlacer::count(const Program& program, Budget& budget) {
  for (const Step& step : program.steps) {
    if (const auto* plan = packing_plan(step))
      at_node(step.node, step.op, [&] { budget.spend(plan->packed_bytes()); });
  }
}

ConstantPlacer::Data ConstantPlacer::find_or_make(const Data& plain, const Shape& strides,
                                                  const std::string& form,
                                                  const std::function<Data()>& make) {
  Entry& entry = entries_[{plain.get(), strides, form}];
  Data placed = entry.placed.lock();
  // Once a constant has gone, another may come to lie at its address.
  if (!placed || entry.plain.expired()) {
    placed = make();
    entry = {plain, placed};
  }
  return placed;
}

ConstantPlacer::Data ConstantPlacer::on_target(const Buffer& buffer, const Target& target) {
  if (!target.gpu) return buffer.data;
  return find_or_make(buffer.data, {}, "", [&] {
    const auto copy = target.allocate(buffer.bytes);
    target.gpu->upload(copy.get(), buffer.data.get(), buffer.bytes, target.gpu->own_stream());
    target.gpu->wait(target.gpu->own_stream());
    return copy;
  });
}

void ConstantPlacer::place(Program& program) {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.placed.expired(); });
  const Target& target = program.target;
  for (Step& step : program.steps) {
    const auto* plan = packing_plan(step);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      std::optional<Operand>& input = step.inputs[i];
      if (!input || program.buffers[input->buffer].home != Buffer::Home::kConstant) continue;
      const Buffer& plain = program.buffers[input->buffer];
      const auto pack = [&] {
        void* const stream = target.gpu ? target.gpu->own_stream() : nullptr;
        return plan->pack_filter(on_target(plain, target).get(), stream).data;
      };
      Data placed = plan != nullptr && i == conv2d::kFilter
                        ? find_or_make(plain.data, input->tensor.strides, plan->filter_form(), pack)
                        : on_target(plain, target);
      input->buffer = program.buffers.size();
      program.buffers.push_back({.home = Buffer::Home::kConstant, .data = std::move(placed)});
    }
  }
}

}  // namespace tilework::graph
