#include "ops/batch_norm/plan.h"

#include "core/scalar.h"

namespace tilework::batch_norm {
namespace {

class Coefficients final : public Plan {
 public:
  explicit Coefficients(Problem problem) : problem_(std::move(problem)) {}

  void run(const Call& call) const override {
    for (int64_t channel = 0; channel < problem_.statistics[0].shape[0]; ++channel) {
      const auto read = [&](size_t i) {
        const Tensor& tensor = problem_.statistics[i];
        const auto* at =
            static_cast<const std::byte*>(call.inputs[i]) + channel * tensor.byte_stride(0);
        return read_float(tensor.type, at);
      };
      const Affine affine(read(0), read(1), read(2), read(3), problem_.epsilon);
      static_cast<float*>(call.outputs[0])[channel] = static_cast<float>(affine.factor);
      static_cast<float*>(call.outputs[1])[channel] = static_cast<float>(affine.shift);
    }
  }

  std::string describe() const override { return "coefficients"; }

 private:
  Problem problem_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& /*machine*/) {
  return std::make_unique<Coefficients>(problem);
}

}  // namespace tilework::batch_norm
