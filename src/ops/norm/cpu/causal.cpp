// Softmax over the part of each row that its query sees.
#include <cstring>

#include "core/fold.h"
#include "cpu/slice_split.h"
#include "ops/norm/cpu/normalization_kernels.h"

namespace tilework::normalization {
namespace {

class Causal final : public Plan {
 public:
  Causal(const Tensor& scores, const cpu::Machine& machine)
      : rows_(Loop::over(std::array{&scores})),
        keys_(rows_.take_innermost().size),
        bytes_(size_of(scores.type)),
        split_({.outer = rows_.elements(), .length = keys_}, /*cycles=*/1, machine),
        softmax_(softmax_kernel(machine.isa, scores.type)) {}

  void run(const Call& call) const override {
    split_.for_each([&](const cpu::SliceGroup& group, int /*thread*/) {
      Odometer at(rows_, group.outer);
      for (int64_t i = 0; i < group.count; ++i, at.advance()) {
        std::byte* const row = static_cast<std::byte*>(call.outputs[0]) + at.offsets()[0];
        const int64_t hidden = rows_.axes.back().size - 1 - at.index(rows_.axes.size() - 1);
        softmax_({.x = row, .y = row, .count = 1, .length = keys_ - hidden, .inner = 1});
        std::memset(row + (keys_ - hidden) * bytes_, 0, hidden * bytes_);
      }
    });
  }

  std::string describe() const override { return text("causal softmax of ", split_.describe()); }

 private:
  Loop rows_;
  int64_t keys_, bytes_;
  cpu::SliceSplit split_;
  Kernel softmax_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const CausalSoftmax& problem, const cpu::Machine& machine) {
  return std::make_unique<Causal>(problem.scores, machine);
}

}  // namespace tilework::normalization
