#include "ops/attention/rope_plan.h"

#include "cpu/slice_split.h"
#include "ops/attention/cpu/rope_kernels.h"

namespace tilework::rope {
namespace {

class Rotate final : public Plan {
 public:
  Rotate(Problem problem, const cpu::Machine& machine)
      : p_(std::move(problem)),
        split_({.outer = p_.t.shape[0], .length = p_.t.shape[1] * p_.t.shape[2]}, /*cycles=*/0.3,
               machine),
        kernel_(TILEWORK_FOR_ISA(machine.isa, kernel)(p_.t.type)) {}

  void run(const Call& call) const override {
    const auto position = [&](int64_t token) {
      return static_cast<const uint64_t*>(call.inputs[kPositions])[token * p_.positions.strides[0]];
    };
    const int64_t rows = p_.sin.shape[0];
    for (int64_t token = 0; token < p_.t.shape[0]; ++token) {
      require(position(token) < static_cast<uint64_t>(rows), Status::kBadParam,
              "pos_ids has the value ", position(token), " at ", token,
              "; expected less than the tables' ", rows, " rows");
    }
    split_.for_each([&](const cpu::SliceGroup& group, int /*thread*/) {
      for (int64_t token = group.outer; token < group.outer + group.count; ++token) {
        const auto row = [&](Input port, const Tensor& table) {
          return static_cast<const std::byte*>(call.inputs[port]) +
                 static_cast<int64_t>(position(token)) * table.byte_stride(0);
        };
        kernel_({.t = static_cast<std::byte*>(call.outputs[0]) + token * p_.t.byte_stride(0),
                 .sin = row(kSin, p_.sin),
                 .cos = row(kCos, p_.cos),
                 .heads = p_.t.shape[1],
                 .size = p_.t.shape[2],
                 .head_stride = p_.t.byte_stride(1),
                 .stride = p_.t.byte_stride(2),
                 .sin_stride = p_.sin.byte_stride(1),
                 .cos_stride = p_.cos.byte_stride(1)});
      }
    });
  }

  std::string describe() const override { return text("rotate ", split_.describe()); }

 private:
  Problem p_;
  cpu::SliceSplit split_;
  Kernel kernel_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Rotate>(problem, machine);
}

}  // namespace tilework::rope
