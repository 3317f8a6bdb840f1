// The normalisations that take each slice on its own.
#include "cpu/slice_split.h"
#include "ops/norm/cpu/normalization_kernels.h"

namespace tilework::normalization {
namespace {

constexpr double kCycles = 1;  // for an element

class Normalize final : public Plan {
 public:
  Normalize(const Problem& problem, const cpu::Machine& machine)
      : problem_(problem),
        split_(problem.slices, kCycles, machine),
        kernel_(TILEWORK_FOR_ISA(machine.isa, kernel)(problem.kind, problem.type)) {}

  void run(const Call& call) const override {
    const Slices& slices = problem_.slices;
    split_.for_each([&](const cpu::SliceGroup& group, int /*thread*/) {
      const int64_t offset = slices.start(group.outer, group.inner) * size_of(problem_.type);
      kernel_({.x = static_cast<const std::byte*>(call.inputs[0]) + offset,
               .y = static_cast<std::byte*>(call.outputs[0]) + offset,
               .count = group.count,
               .length = slices.length,
               .inner = slices.inner,
               .scale = static_cast<const float*>(call.inputs[1]),
               .bias = static_cast<const float*>(call.inputs[2]),
               .epsilon = problem_.epsilon});
    });
  }

  bool is_light() const override { return true; }
  std::string describe() const override { return text("normalise ", split_.describe()); }

 private:
  Problem problem_;
  cpu::SliceSplit split_;
  Kernel kernel_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Normalize>(problem, machine);
}

}  // namespace tilework::normalization
