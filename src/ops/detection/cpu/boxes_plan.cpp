#include "ops/detection/boxes_plan.h"

#include "cpu/map.h"
#include "cpu/slice_split.h"
#include "ops/detection/cpu/boxes_kernels.h"

namespace tilework::boxes {
namespace {

class Compare final : public Plan {
 public:
  Compare(const Iou& problem, const cpu::Machine& machine)
      : rows_(Loop::over(std::array{&problem.y, &problem.first, &problem.second})),
        count_(rows_.take_innermost().size),
        split_({.outer = rows_.elements(), .length = count_}, /*cycles=*/1, machine),
        kernel_(TILEWORK_FOR_ISA(machine.isa, iou_kernel)(problem.y.type)) {}

  void run(const Call& call) const override {
    split_.for_each([&](const cpu::SliceGroup& group, int /*thread*/) {
      Odometer at(rows_, group.outer);
      const auto input = [&](size_t i) {
        return static_cast<const float*>(call.inputs[i]) + at.offsets()[1 + i] / 4;
      };
      for (int64_t i = 0; i < group.count; ++i, at.advance())
        kernel_(input(0), input(1), count_,
                static_cast<std::byte*>(call.outputs[0]) + at.offsets()[0]);
    });
  }

  std::string describe() const override { return text("compare ", split_.describe()); }

 private:
  Loop rows_;
  int64_t count_;
  cpu::SliceSplit split_;
  IouKernel kernel_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Encode& problem, const cpu::Machine& machine) {
  Normalisation normalisation{problem.attributes.means, problem.attributes.stds};
  for (float& value : normalisation.inverse_stds) value = 1 / value;
  cpu::Map boxes({&problem.deltas, &problem.anchor_box, &problem.ground_truth_box}, 1, machine,
                 /*whole_last_axis=*/true);
  return std::make_unique<cpu::MapPlan<Normalisation>>(
      "encode", std::move(boxes), TILEWORK_FOR_ISA(machine.isa, encode_kernel)(problem.deltas.type),
      normalisation);
}

std::unique_ptr<Plan> plan_on_cpu(const Decode& problem, const cpu::Machine& machine) {
  cpu::Map boxes({&problem.boxes, &problem.anchor_box, &problem.deltas}, 1, machine,
                 /*whole_last_axis=*/true);
  return std::make_unique<cpu::MapPlan<decltype(problem.axes)>>(
      "decode", std::move(boxes), TILEWORK_FOR_ISA(machine.isa, decode_kernel)(problem.boxes.type),
      problem.axes);
}

std::unique_ptr<Plan> plan_on_cpu(const Iou& problem, const cpu::Machine& machine) {
  return std::make_unique<Compare>(problem, machine);
}

}  // namespace tilework::boxes
