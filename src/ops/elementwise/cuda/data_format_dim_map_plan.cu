// Checks and looks up in one pass. The whole table fits in a word, so a look-up is a shift.
#include "ops/elementwise/data_format_dim_map_plan.h"

#include "cuda/flag.cuh"
#include "cuda/map.cuh"

namespace tilework::data_format_dim_map {
namespace {

using namespace cuda;

// Operand 2 has no data: its offsets are the elements' positions.
template <class T>
struct LookUp {
  static constexpr int kCount = kPackCount<T>, kOutputs = 1, kOperands = 3;
  T axes;
  uint32_t table;
  Alarm alarm;

  __device__ void operator()(const Step<LookUp>& step) const {
    const auto x = step.template read<T>(1);
    step.write_each(0, [&](int i) -> T {
      if (x[i] >= -axes && x[i] < axes) return table >> 3 * (x[i] + axes) & 7;
      alarm.raise(step.offset(2) + i * step.stride(2), x[i]);
      return 0;
    });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const Tensor positions = Tensor::make("x", DataType::kU8, problem.x.shape);
  const Alarm alarm(kPrototype.name, "x", problem.x.shape, problem.axes);
  const auto plan = [&]<class T>(T axes) {
    return plan_map("check and look up", loop_over({&problem.y, &problem.x, &positions}),
                    LookUp<T>{axes, problem.table, alarm}, gpu);
  };
  return problem.x.type == DataType::kI32 ? plan(static_cast<int32_t>(problem.axes))
                                          : plan(problem.axes);
}

}  // namespace tilework::data_format_dim_map
