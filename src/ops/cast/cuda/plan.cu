#include "ops/cast/plan.h"

#include "cuda/map.cuh"

namespace tilework::cast {
namespace {

using namespace cuda;

template <class To, class From>
struct Convert {
  static constexpr int kCount = 8, kOutputs = 1, kOperands = 2;

  __device__ void operator()(const Step<Convert>& step) const {
    const auto x = step.template read<From>(1);
    step.write_each(0, [&](int i) { return narrow<To>(widen(x[i])); });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  return with_float(problem.y.type, [&]<class To>(To) {
    return with_float(problem.x.type, [&]<class From>(From) {
      return plan_map("cast", loop_over({&problem.y, &problem.x}), Convert<To, From>{}, gpu);
    });
  });
}

}  // namespace tilework::cast
