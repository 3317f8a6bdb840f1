// A pack is one box of f32, or two of 16 bits.
#include "ops/bounding_box_encode/plan.h"

#include "cuda/map.cuh"

namespace tilework::bounding_box_encode {
namespace {

using namespace cuda;

template <class T>
struct Encode {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 3;
  std::array<float, 4> means, inverse_stds;

  __device__ void operator()(const Step<Encode>& step) const {
    const auto p = step.template read<T>(1), g = step.template read<T>(2);
    step.write_each(0, [&](int i) {
      const int low = i / 4 * 4 + i % 2, high = low + 2;
      const float size = widen(p[high]) - widen(p[low]) + 1;
      // Differences first: sums of coordinates far from the origin would cancel.
      const float raw =
          i % 4 < 2
              ? ((widen(g[low]) - widen(p[low])) + (widen(g[high]) - widen(p[high]))) / size * 0.5f
              : logf((widen(g[high]) - widen(g[low]) + 1) / size);
      return narrow<T>((raw - means[i % 4]) * inverse_stds[i % 4]);
    });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  std::array<float, 4> inverse_stds = problem.attributes.stds;
  for (float& value : inverse_stds) value = 1 / value;
  const std::array operands{&problem.deltas, &problem.anchor_box, &problem.ground_truth_box};
  return with_float(problem.deltas.type, [&]<class T>(T) {
    return plan_map("encode", fold(Loop::over(operands), /*pin_last=*/true),
                    Encode<T>{problem.attributes.means, inverse_stds}, gpu);
  });
}

}  // namespace tilework::bounding_box_encode
