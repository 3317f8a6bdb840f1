#include "core/scalar.h"
#include "core/workspace.h"
#include "cpu/slice_split.h"
#include "ops/order/cpu/kernels.h"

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

  std::string describe() const override { return text("find the first in ", split_.describe()); }

 private:
  Problem p_;
  cpu::SliceSplit split_;
  FirstKernel kernel_;
};

// One pass keeps the elements that beat the last of the best so far. When it has twice as many as
// are wanted, it drops the worse half.
template <class Bits>
class Select final : public Plan {
 public:
  Select(const Problem& problem, const cpu::Machine& machine)
      : p_(problem),
        fields_(problem.type),
        split_(problem.slices, 4, machine),
        skip_(kFloats.contains(p_.type) && p_.slices.inner == 1 && !p_.order.latest
                  ? TILEWORK_FOR_ISA(machine.isa, skip_kernel)(p_.type)
                  : nullptr),
        room_(std::min(2 * problem.count + 32, problem.slices.length + 1)),
        candidates_(workspace_.reserve<Candidate>({split_.threads(), room_})) {}

  void run(const Call& call) const override {
    const Slices &slices = p_.slices, chosen{slices.outer, p_.count, slices.inner};
    split_.for_each([&](const cpu::SliceGroup& group, int thread) {
      for (int64_t i = 0; i < group.count; ++i) {
        const int64_t outer = group.outer + (slices.inner == 1 ? i : 0),
                      inner = group.inner + (slices.inner == 1 ? 0 : i);
        select(static_cast<const Bits*>(call.inputs[0]) + slices.start(outer, inner),
               static_cast<int64_t*>(call.outputs[0]) + chosen.start(outer, inner),
               candidates_.in(call.workspace) + thread * room_);
      }
    });
  }

  int64_t workspace_bytes() const override { return workspace_.bytes(); }
  std::string describe() const override { return text("select from ", split_.describe()); }

 private:
  static constexpr int64_t kWidestVector = 16;

  // The lowest comes first.
  struct Candidate {
    uint64_t key;
    int64_t step;  // at which the pass met it

    auto operator<=>(const Candidate&) const = default;
  };

  uint64_t key_of(uint64_t bits) const {
    if (fields_.is_nan(bits)) return p_.order.nan_first ? 0 : ~uint64_t{0};
    const uint64_t size = bits & ~fields_.sign;
    const uint64_t rising = !fields_.is_float() ? bits ^ fields_.sign
                            : size == bits      ? fields_.sign + size
                                                : fields_.sign - size;
    return p_.order.largest ? ~rising : rising;
  }

  void select(const Bits* x, int64_t* indices, Candidate* first) const {
    const int64_t length = p_.slices.length, inner = p_.slices.inner;
    const auto index_at = [&](int64_t step) { return p_.order.latest ? length - 1 - step : step; };
    Candidate *const nth = first + p_.count - 1, *end = first;
    const auto keep_best = [&] {
      std::nth_element(first, nth, end);
      end = nth + 1;
    };
    uint64_t bar = ~uint64_t{0};
    const Bits* at_bar = nullptr;
    for (int64_t step = 0; step < length; ++step) {
      if (at_bar != nullptr && step % kWidestVector == 0) {
        step += skip_(x + step, length - step, at_bar, p_.order.largest);
        if (step == length) break;
      }
      const uint64_t key = key_of(x[index_at(step) * inner]);
      if (key >= bar && step >= room_) continue;
      *end++ = {key, step};
      if (end < first + room_) continue;
      keep_best();
      bar = nth->key;
      if (skip_ != nullptr) at_bar = x + nth->step;
    }
    keep_best();
    std::sort(first, end);
    for (int64_t i = 0; i < p_.count; ++i) indices[i * inner] = index_at(first[i].step);
  }

  Problem p_;
  BitFields fields_;
  cpu::SliceSplit split_;
  SkipKernel skip_;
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
