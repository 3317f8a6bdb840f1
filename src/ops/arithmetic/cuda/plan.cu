// One kernel for each type. The function is a branch that a whole grid takes alike.
#include "ops/arithmetic/plan.h"

#include "cuda/map.cuh"

namespace tilework::arithmetic {
namespace {

using namespace cuda;
using enum Function;

template <class T>
struct Binary {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 3;
  Function function;

  __device__ void operator()(const Step<Binary>& step) const {
    const auto a = step.template read<T>(1), b = step.template read<T>(2);
    // Integers wrap, as only unsigned ones may.
    const auto of = [](T value) {
      if constexpr (std::is_integral_v<T>) {
        return static_cast<Unsigned<sizeof(T) == 8 ? 8 : 4>>(as<Unsigned<sizeof(T)>>(value));
      } else {
        return widen(value);
      }
    };
    const auto each = [&](const auto& result) {
      return Pack<T>::of([&](int i) { return narrow<T>(result(a[i], b[i])); });
    };
    const auto quotient = [&](T x, T y) {
      if constexpr (std::is_integral_v<T>) {
        return divide_or_zero(x, y);
      } else {
        return of(x) / of(y);
      }
    };
    step.write(0, function == kAdd        ? each([&](T x, T y) { return of(x) + of(y); })
                  : function == kSubtract ? each([&](T x, T y) { return of(x) - of(y); })
                  : function == kMultiply ? each([&](T x, T y) { return of(x) * of(y); })
                                          : each(quotient));
  }
};

template <class T>
struct Activation {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 2;
  Function function;
  Line line;

  __device__ float of(float a) const {
    if (function == kSigmoid) {
      // The exponent is never positive, so that tiny results keep their precision.
      const float e = expf(-fabsf(a));
      return (a > 0 ? 1 : e) / (1 + e);
    }
    const float gate = minimum(maximum(fmaf(a, line.slope, line.intercept), 0), 1);
    return function == kHardSwish ? gate * a : gate;
  }

  __device__ void operator()(const Step<Activation>& step) const {
    const auto a = step.template read<T>(1);
    step.write_each(0, [&](int i) { return narrow<T>(of(widen(a[i]))); });
  }
};

template <class T>
struct ExpDifference {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 3;

  __device__ void operator()(const Step<ExpDifference>& step) const {
    const auto a = step.template read<T>(1), b = step.template read<T>(2);
    step.write_each(0, [&](int i) { return narrow<T>(expf(widen(a[i]) - widen(b[i]))); });
  }
};

template <class T>
struct ScaleAndShift {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 4;

  __device__ void operator()(const Step<ScaleAndShift>& step) const {
    const auto a = step.template read<T>(1);
    const auto b = step.template read<float>(2), c = step.template read<float>(3);
    step.write_each(0, [&](int i) { return narrow<T>(fmaf(widen(a[i]), b[i], c[i])); });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const Function function = problem.function;
  const auto plan = [&](const auto& map) {
    return plan_map("arithmetic", loop_over(problem.operands()), map, gpu);
  };
  if (function <= kDivide)
    return with_number(problem.y.type, [&]<class T>(T) { return plan(Binary<T>{function}); });
  return with_float(problem.y.type, [&]<class T>(T) {
    if (function == kExpDifference) return plan(ExpDifference<T>{});
    if (function == kScaleAndShift) return plan(ScaleAndShift<T>{});
    return plan(Activation<T>{function, problem.line});
  });
}

}  // namespace tilework::arithmetic
