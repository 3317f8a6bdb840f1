#include "ops/elementwise/cast_plan.h"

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

// One kernel for all the other pairs, which are rare. The types are a branch that a grid takes
// alike.
struct ConvertAny {
  static constexpr int kCount = 1, kOutputs = 1, kOperands = 2;
  DataType to, from;

  __device__ void operator()(const Step<ConvertAny>& step) const {
    with_type_at<Elements>(static_cast<size_t>(from), [&]<class From>(From) {
      if constexpr (std::is_same_v<From, bool>) {
        write(step.address(0), load<uint8_t>(step.address(1)) != 0);
      } else {
        write(step.address(0), widen(load<From>(step.address(1))));
      }
    });
  }

  template <class From>
  __device__ void write(std::byte* y, From value) const {
    with_type_at<Elements>(static_cast<size_t>(to), [&]<class To>(To) {
      if constexpr (std::is_enum_v<To>) {
        store(y, narrow<To>(to_odd_float(value)));
      } else {
        store(y, convert<To>(value));
      }
    });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const Loop loop = loop_over({&problem.y, &problem.x});
  if (!kFloats.contains(problem.y.type) || !kFloats.contains(problem.x.type))
    return plan_map("cast", loop, ConvertAny{problem.y.type, problem.x.type}, gpu);
  return with_float(problem.y.type, [&]<class To>(To) {
    return with_float(problem.x.type, [&]<class From>(From) {
      return plan_map("cast", loop, Convert<To, From>{}, gpu);
    });
  });
}

}  // namespace tilework::cast
