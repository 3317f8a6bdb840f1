// Selects between each value and the bounds, so that a value inside them, or a NaN, keeps its bits.
#include "ops/elementwise/clip_plan.h"

#include "cuda/map.cuh"

namespace tilework::clip {
namespace {

using namespace cuda;

template <class T>
struct Clip {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 2;
  T low, high;
  const T *min = nullptr, *max = nullptr;  // a graph's bounds, which replace those

  void bind(const Call& call) {
    min = static_cast<const T*>(call.inputs[1]);
    max = static_cast<const T*>(call.inputs[2]);
  }

  __device__ void operator()(const Step<Clip>& step) const {
    const auto x = step.template read<T>(1);
    const T from = min != nullptr ? *min : low, to = max != nullptr ? *max : high;
    // Crossed bounds give the upper one, and a NaN bound gives NaN.
    const T least = is_nan(from) || widen(from) <= widen(to) ? from : to;
    const bool fills = is_nan(least);
    step.write_each(0, [&](int i) {
      return fills || widen(x[i]) < widen(least) ? least : widen(x[i]) > widen(to) ? to : x[i];
    });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const DataType type = problem.src.type;
  const Bounds bounds = problem.bounds.value_or(read_bounds(type, nullptr, nullptr));
  return with_number(type, [&]<class T>(T) {
    return plan_map("clip", loop_over({&problem.dst, &problem.src}),
                    Clip<T>{from_bits<T>(bounds.low), from_bits<T>(bounds.high)}, gpu);
  });
}

}  // namespace tilework::clip
