#include "core/workspace.h"
#include "cpu/slice_split.h"
#include "ops/reduce/cpu/selector.h"

namespace tilework::order {
namespace {

class First final : public Plan {
 public:
  First(const Problem& problem, const cpu::Machine& machine)
      : p_(problem),
        split_(problem.slices, 0.5, machine),
        kernel_(TILEWORK_FOR_ISA(machine.isa, first_kernel)(problem.type)) {}

  void run(const Call& call) const override {
    const Slices& slices = p_.slices;
    split_.for_each([&](const cpu::SliceGroup& group, int /*thread*/) {
      kernel_({.x = static_cast<const std::byte*>(call.inputs[0]) +
                    slices.start(group.outer, group.inner) * size_of(p_.type),
               .indices = static_cast<int64_t*>(call.outputs[0]) + group.outer * slices.inner +
                          group.inner,
               .count = group.count,
               .length = slices.length,
               .inner = slices.inner,
               .order = p_.order});
    });
  }

  bool is_light() const override { return true; }
  std::string describe() const override { return text("find the first in ", split_.describe()); }

 private:
  Problem p_;
  cpu::SliceSplit split_;
  FirstKernel kernel_;
};

template <class Bits>
class Select final : public Plan {
 public:
  Select(const Problem& problem, const cpu::Machine& machine)
      : p_(problem),
        split_(problem.slices, 4, machine),
        selector_(problem.type, problem.slices, problem.order, machine.isa),
        room_(selector_.room_for(problem.count)),
        candidates_(workspace_.reserve<Candidate>({split_.threads(), room_})) {}

  void run(const Call& call) const override {
    const Slices &slices = p_.slices, chosen{slices.outer, p_.count, slices.inner};
    split_.for_each([&](const cpu::SliceGroup& group, int thread) {
      Candidate* const best = candidates_.in(call.workspace) + thread * room_;
      for (int64_t i = 0; i < group.count; ++i) {
        const int64_t outer = group.outer + (slices.inner == 1 ? i : 0),
                      inner = group.inner + (slices.inner == 1 ? 0 : i);
        selector_.select(static_cast<const Bits*>(call.inputs[0]) + slices.start(outer, inner),
                         p_.count, best);
        int64_t* const indices =
            static_cast<int64_t*>(call.outputs[0]) + chosen.start(outer, inner);
        for (int64_t k = 0; k < p_.count; ++k)
          indices[k * slices.inner] = selector_.index_at(best[k].step);
      }
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  bool is_light() const override { return true; }
  std::string describe() const override { return text("select from ", split_.describe()); }

 private:
  Problem p_;
  cpu::SliceSplit split_;
  Selector<Bits> selector_;
  int64_t room_;
  Reservation workspace_;
  Slot<Candidate> candidates_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  if (problem.count == 1 && kFloats.contains(problem.type) && problem.slices.length <= 1 << 30)
    return std::make_unique<First>(problem, machine);
  switch (size_of(problem.type)) {
    case 1:
      return std::make_unique<Select<uint8_t>>(problem, machine);
    case 2:
      return std::make_unique<Select<uint16_t>>(problem, machine);
    case 4:
      return std::make_unique<Select<uint32_t>>(problem, machine);
    default:
      return std::make_unique<Select<uint64_t>>(problem, machine);
  }
}

}  // namespace tilework::order
