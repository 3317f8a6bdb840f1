#include "ops/norm/batch_norm_plan.h"

#include "cpu/gemm/kernel.h"

namespace tilework::batch_norm {
namespace {

class Coefficients final : public Plan {
 public:
  Coefficients(const Problem& problem, const cpu::Machine& machine)
      : lists_(problem.statistics.begin(), problem.statistics.end()),
        epsilon_(problem.epsilon),
        widen_(cpu::gemm::f32_kernel(machine.isa).pack) {
    if (problem.offset) lists_.push_back(*problem.offset);
  }

  void run(const Call& call) const override {
    constexpr int64_t kBlock = 64;
    const int64_t channels = lists_[0].shape[0];
    std::array<std::array<float, kBlock>, 5> values{};
    for (int64_t first = 0; first < channels; first += kBlock) {
      const int64_t count = std::min(kBlock, channels - first);
      for (size_t i = 0; i < lists_.size(); ++i) {
        const int64_t stride = lists_[i].byte_stride(0);
        widen_({static_cast<const std::byte*>(call.inputs[i]) + first * stride, lists_[i].type, 0,
                stride},
               1, count, {values[i].data(), 0});
      }
      float* const factors = static_cast<float*>(call.outputs[0]) + first;
      float* const shifts = static_cast<float*>(call.outputs[1]) + first;
      for (int64_t c = 0; c < count; ++c) {
        const Affine affine(values[0][c], values[1][c], double{values[2][c]} - values[4][c],
                            values[3][c], epsilon_);
        factors[c] = static_cast<float>(affine.factor);
        shifts[c] = static_cast<float>(affine.shift);
      }
    }
  }

  std::string describe() const override { return "coefficients"; }

 private:
  std::vector<Tensor> lists_;
  double epsilon_;
  cpu::gemm::PackFunction* widen_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  return std::make_unique<Coefficients>(problem, machine);
}

}  // namespace tilework::batch_norm
