#include "ops/elementwise/clip_plan.h"

#include "core/scalar.h"
#include "cpu/map.h"
#include "ops/elementwise/cpu/clip_kernels.h"

namespace tilework::clip {
namespace {

class Clip final : public Plan {
 public:
  Clip(const Problem& problem, const cpu::Machine& machine)
      : type_(problem.src.type),
        fields_(type_),
        bounds_(problem.bounds),
        map_({&problem.dst, &problem.src}, 1, machine),
        clip_(TILEWORK_FOR_ISA(machine.isa, kernel)(type_)),
        fill_(cpu::fill_kernel(machine.isa, size_of(type_))) {}

  void run(const Call& call) const override {
    const Bounds bounds = bounds_ ? *bounds_ : read_bounds(type_, call.inputs[1], call.inputs[2]);
    map_.run({call.outputs[0], call.inputs[0]}, fields_.is_nan(bounds.low) ? fill_ : clip_,
             &bounds);
  }

  bool is_light() const override { return true; }
  std::string describe() const override { return text("clip, ", map_.describe()); }

 private:
  DataType type_;
  BitFields fields_;
  std::optional<Bounds> bounds_;
  cpu::Map map_;
  cpu::MapKernel clip_, fill_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Clip>(problem, machine);
}

}  // namespace tilework::clip
