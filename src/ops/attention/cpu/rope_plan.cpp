#include "ops/attention/rope_plan.h"

#include "cpu/slice_split.h"
#include "ops/attention/cpu/rope_kernels.h"

namespace tilework::rope {
namespace {

class Rotate final : public Plan {
 public:
  Rotate(Problem problem, const cpu::Machine& machine)
      : p_(std::move(problem)),
        split_({.outer = p_.x.shape[0] * p_.x.shape[1], .length = p_.x.shape[2] * p_.x.shape[3]},
               /*cycles=*/0.3, machine),
        kernel_(kernel_for(machine.isa, p_.x.type, p_.interleaved)) {}

  void run(const Call& call) const override {
    const auto position = [&](int64_t token) -> uint64_t {
      if (!p_.positions) return token;
      return static_cast<const uint64_t*>(
          call.inputs[kPositions])[token * p_.positions->strides[0]];
    };
    const int64_t tokens = p_.x.shape[1], rows = p_.sin.shape[1];
    for (int64_t token = 0; p_.positions && token < tokens; ++token) {
      require(position(token) < static_cast<uint64_t>(rows), Status::kBadParam,
              "pos_ids has the value ", position(token), " at ", token,
              "; expected less than the tables' ", rows, " rows");
    }
    split_.for_each([&](const cpu::SliceGroup& group, int /*thread*/) {
      for (int64_t index = group.outer; index < group.outer + group.count; ++index) {
        const auto rows_of = [&](const void* data, const Tensor& tensor, int64_t row) {
          return Rows{static_cast<const std::byte*>(data) + index / tokens * tensor.byte_stride(0) +
                          row * tensor.byte_stride(1),
                      tensor.byte_stride(2), tensor.byte_stride(tensor.rank() - 1)};
        };
        const int64_t token = index % tokens;
        const auto row = static_cast<int64_t>(position(token));
        kernel_({.y = rows_of(call.outputs[0], p_.y, token),
                 .x = rows_of(call.inputs[kX], p_.x, token),
                 .cos = rows_of(call.inputs[kCos], p_.cos, row),
                 .sin = rows_of(call.inputs[kSin], p_.sin, row),
                 .heads = p_.x.shape[2],
                 .size = p_.x.shape[3]});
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
