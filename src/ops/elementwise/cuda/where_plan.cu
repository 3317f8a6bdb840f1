#include "ops/elementwise/where_plan.h"

#include "cuda/map.cuh"

namespace tilework::where {
namespace {

using namespace cuda;

template <class U>
struct Select {
  static constexpr int kCount = kPackCount<U>, kOutputs = 1, kOperands = 4;

  __device__ void operator()(const Step<Select>& step) const {
    const auto x = step.template read<U>(1), y = step.template read<U>(2);
    const auto condition = step.template read<uint8_t>(3);
    step.write_each(0, [&](int i) { return condition[i] != 0 ? x[i] : y[i]; });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const Loop loop = loop_over({&problem.dst, &problem.x, &problem.y, &problem.condition});
  return with_width(size_of(problem.x.type),
                    [&]<class U>(U) { return plan_map("select", loop, Select<U>{}, gpu); });
}

}  // namespace tilework::where
