// In coding, a pack is one box of f32, or two of 16 bits.
#include "ops/detection/boxes_plan.h"

#include "cuda/map.cuh"
#include "cuda/math.cuh"

namespace tilework::boxes {
namespace {

using namespace cuda;

template <class T>
struct Encoder {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 3;
  std::array<float, 4> means, inverse_stds;

  __device__ void operator()(const Step<Encoder>& step) const {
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

template <class T>
struct Decoder {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 3;
  std::array<Decoding<float>, 2> axes;

  __device__ void operator()(const Step<Decoder>& step) const {
    const auto p = step.template read<T>(1), deltas = step.template read<T>(2);
    step.write_each(0, [&](int i) {
      const int low = i / 4 * 4 + i % 2, high = low + 2;
      const Interval<float> box = decode<ScalarMath>(axes[i % 2], {widen(p[low]), widen(p[high])},
                                                     widen(deltas[low]), widen(deltas[high]));
      return narrow<T>(i % 4 < 2 ? box.low : box.high);
    });
  }
};

template <class T>
struct Comparer {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 3;
  int64_t second_corner_stride;

  __device__ void operator()(const Step<Comparer>& step) const {
    const auto corner = [&](int operand, int64_t offset) {
      return load_pack<float, kCount>(step.address(operand) + offset, step.stride(operand),
                                      step.count());
    };
    const auto box = [&](int operand, int64_t stride) {
      return std::array{corner(operand, 0), corner(operand, stride), corner(operand, 2 * stride),
                        corner(operand, 3 * stride)};
    };
    const auto a = box(1, sizeof(float)), b = box(2, second_corner_stride);
    step.write_each(0, [&](int i) {
      return narrow<T>(iou<ScalarMath, float>({a[0][i], a[1][i], a[2][i], a[3][i]},
                                              {b[0][i], b[1][i], b[2][i], b[3][i]}));
    });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Encode& problem, const cuda::Gpu& gpu) {
  std::array<float, 4> inverse_stds = problem.attributes.stds;
  for (float& value : inverse_stds) value = 1 / value;
  const std::array operands{&problem.deltas, &problem.anchor_box, &problem.ground_truth_box};
  return with_float(problem.deltas.type, [&]<class T>(T) {
    return plan_map("encode", fold(Loop::over(operands), /*pin_last=*/true),
                    Encoder<T>{problem.attributes.means, inverse_stds}, gpu);
  });
}

std::unique_ptr<Plan> plan_on_cuda(const Decode& problem, const cuda::Gpu& gpu) {
  const std::array operands{&problem.boxes, &problem.anchor_box, &problem.deltas};
  return with_float(problem.boxes.type, [&]<class T>(T) {
    return plan_map("decode", fold(Loop::over(operands), /*pin_last=*/true),
                    Decoder<T>{problem.axes}, gpu);
  });
}

std::unique_ptr<Plan> plan_on_cuda(const Iou& problem, const cuda::Gpu& gpu) {
  return with_float(problem.y.type, [&]<class T>(T) {
    return plan_map("compare", loop_over({&problem.y, &problem.first, &problem.second}),
                    Comparer<T>{problem.y.shape.back() * size_of(DataType::kF32)}, gpu);
  });
}

}  // namespace tilework::boxes
