#include "ops/bounding_box_encode/plan.h"

#include "cpu/map.h"
#include "ops/bounding_box_encode/cpu/kernels.h"

namespace tilework::bounding_box_encode {

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  Normalisation normalisation{problem.attributes.means, problem.attributes.stds};
  for (float& value : normalisation.inverse_stds) value = 1 / value;
  cpu::Map boxes({&problem.deltas, &problem.anchor_box, &problem.ground_truth_box}, 1, machine,
                 /*whole_last_axis=*/true);
  return std::make_unique<cpu::MapPlan<Normalisation>>(
      "encode", std::move(boxes), TILEWORK_FOR_ISA(machine.isa, kernel)(problem.deltas.type),
      normalisation);
}

}  // namespace tilework::bounding_box_encode
