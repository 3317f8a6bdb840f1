// The two maps that belong to no operator.
#include "cuda/map.cuh"

namespace tilework::cuda {
namespace {

template <class U>
struct Fill {
  static constexpr int kCount = kPackCount<U>, kOutputs = 1, kOperands = 1;
  U value;

  __device__ void operator()(const Step<Fill>& step) const {
    step.write_each(0, [&](int) { return value; });
  }
};

template <class U>
struct Copy {
  static constexpr int kCount = kPackCount<U>, kOutputs = 1, kOperands = 2;

  __device__ void operator()(const Step<Copy>& step) const {
    step.write(0, step.template read<U>(1));
  }
};

}  // namespace

std::unique_ptr<Plan> plan_fill(const Tensor& output, uint64_t bits, const Gpu& gpu) {
  return with_width(size_of(output.type), [&]<class U>(U) {
    return plan_map("fill", loop_over({&output}), Fill<U>{from_bits<U>(bits)}, gpu);
  });
}

std::unique_ptr<Plan> plan_copy(const Tensor& to, const Tensor& from, const Gpu& gpu) {
  return with_width(size_of(to.type), [&]<class U>(U) {
    return plan_map("copy", loop_over({&to, &from}), Copy<U>{}, gpu);
  });
}

}  // namespace tilework::cuda
