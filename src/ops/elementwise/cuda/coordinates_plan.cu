// The width lies in the GPU's memory, so no multiplier can be prepared. None is needed: with three
// outputs to write, there is time for the compiler's own division.
#include "ops/elementwise/coordinates_plan.h"

#include "core/bad_values.h"
#include "cuda/flag.cuh"
#include "cuda/map.cuh"

namespace tilework::coordinates {
namespace {

using namespace cuda;

template <class T>
struct Divide {
  static constexpr int kCount = kPackCount<T>, kOutputs = 3, kOperands = 4;
  int64_t width_offset;
  Alarm alarm;
  const std::byte* width_at = nullptr;

  void bind(const Call& call) {
    width_at = static_cast<const std::byte*>(call.inputs[1]) + width_offset;
  }

  __device__ void begin(std::byte* const* /*data*/) const {
    if (blockIdx.x == 0 && threadIdx.x == 0 && load<T>(width_at) == 0) alarm.raise(0, 0);
  }

  __device__ void operator()(const Step<Divide>& step) const {
    using U = std::make_unsigned_t<T>;
    const auto x = step.template read<T>(3);
    const T width = load<T>(width_at);
    const auto rows = Pack<T>::of([&](int i) { return divide_or_zero(x[i], width); });
    step.write(0, rows);
    step.write_each(1, [&](int i) {
      return static_cast<T>(width == 0 ? 0 : as<U>(x[i]) - as<U>(rows[i]) * as<U>(width));
    });
    step.write_each(2, [&](int) { return width; });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const auto plan = [&]<class T>(T) {
    return plan_map("divide", loop_over({&problem.row, &problem.col, &problem.n, &problem.x}),
                    Divide<T>{problem.width_offset, {kPrototype.name, kZeroWidth}}, gpu, 1);
  };
  if (problem.x.type == DataType::kI32) return plan(int32_t{});
  return problem.x.type == DataType::kI64 ? plan(int64_t{}) : plan(uint64_t{});
}

}  // namespace tilework::coordinates
