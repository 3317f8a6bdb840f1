// A thread for each channel.
#include "ops/norm/batch_norm_plan.h"

#include "cuda/map.cuh"

namespace tilework::batch_norm {
namespace {

using namespace cuda;

struct Coefficients {
  struct Statistic {
    DataType type;
    int64_t stride;
    const std::byte* data;

    __device__ double at(int64_t channel) const {
      const std::byte* element = data + channel * stride;
      if (type == DataType::kF32) return load<float>(element);
      return type == DataType::kF16 ? widen(load<F16>(element)) : widen(load<BF16>(element));
    }
  };

  static constexpr int kCount = 1, kOutputs = 2, kOperands = 2;
  double epsilon;
  Statistic statistics[4];

  void bind(const Call& call) {
    for (size_t i = 0; i < 4; ++i)
      statistics[i].data = static_cast<const std::byte*>(call.inputs[i]);
  }

  __device__ void operator()(const Step<Coefficients>& step) const {
    const int64_t channel = step.offset(0) / 4;
    const Affine affine(statistics[0].at(channel), statistics[1].at(channel),
                        statistics[2].at(channel), statistics[3].at(channel), epsilon);
    store(step.address(0), static_cast<float>(affine.factor));
    store(step.address(1), static_cast<float>(affine.shift));
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  Coefficients function{problem.epsilon};
  for (size_t i = 0; i < 4; ++i)
    function.statistics[i] = {problem.statistics[i].type, problem.statistics[i].byte_stride(0)};
  return plan_map("coefficients", {{{problem.statistics[0].shape[0], {4, 4}}}}, function, gpu);
}

}  // namespace tilework::batch_norm
