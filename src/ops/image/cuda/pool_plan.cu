// A map over y. A thread takes a pack of channels where x has them adjacent, which a graph
// arranges, and else one element.
#include "ops/image/pool_plan.h"

#include <cmath>

#include "cuda/map.cuh"

namespace tilework::pool {
namespace {

using namespace cuda;

// The last two have no data: their offsets are an output's row and column.
enum Operand : uint8_t { kY, kX, kRow, kColumn };

template <class T, int Count>
struct Pool {
  static constexpr int kCount = Count, kOutputs = 1, kOperands = 4;
  Axis down, across;
  int64_t row_stride, column_stride;  // of x
  int64_t plane;                      // y's pixels, where there are indices
  bool averages, counts_padding, column_major;
  int64_t* indices = nullptr;

  void bind(const Call& call) { indices = static_cast<int64_t*>(call.outputs[1]); }

  __device__ void operator()(const Step<Pool>& step) const {
    const int64_t row = step.offset(kRow), column = step.offset(kColumn);
    const Range rows = down.taps_within(row, 0, down.input);
    const Range columns = across.taps_within(column, 0, across.input);
    float totals[Count];
    TILEWORK_UNROLL_ALL
    for (float& total : totals) total = averages ? 0 : std::is_integral_v<T> ? lowest() : -INFINITY;
    int64_t winner = -1;
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = columns.begin; c < columns.end; ++c) {
        const int64_t h = down.position(row, r), w = across.position(column, c);
        const auto x = load_pack<T, Count>(step.address(kX) + h * row_stride + w * column_stride,
                                           step.stride(kX), step.count());
        if (Count == 1 && (winner < 0 || widen(x[0]) > totals[0] || is_nan(x[0])))
          winner = column_major ? w * down.input + h : h * across.input + w;
        TILEWORK_UNROLL_ALL
        for (int i = 0; i < Count; ++i)
          totals[i] = averages ? totals[i] + widen(x[i]) : maximum(totals[i], widen(x[i]));
      }
    }
    const float divisor = static_cast<float>(down.counted(row, rows, counts_padding)) *
                          static_cast<float>(across.counted(column, columns, counts_padding));
    step.write_each(kY,
                    [&](int i) { return narrow<T>(averages ? totals[i] / divisor : totals[i]); });
    if (Count > 1 || indices == nullptr) return;
    const int64_t element = step.offset(kY) / int64_t{sizeof(T)};
    indices[element] = winner < 0 ? -1 : element / plane * down.input * across.input + winner;
  }

  __device__ static float lowest() { return std::is_same_v<T, int8_t> ? -128 : 0; }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const Tensor &x = problem.x, &y = problem.y;
  Loop loop = Loop::over(std::array{&y});
  for (const int axis : {0, 1}) loop.axes[axis].strides[kX] = x.byte_stride(axis);
  loop.axes[2].strides[kRow] = loop.axes[3].strides[kColumn] = 1;
  const bool packs = x.strides[1] == 1 && problem.kind != Kind::kMaxWithIndices;
  if (packs) std::rotate(loop.axes.begin() + 1, loop.axes.begin() + 2, loop.axes.end());
  const auto plan = [&]<class T>(T) {
    const auto plan_for = [&]<int Count>(std::integral_constant<int, Count>) {
      return plan_map(
          "pool", loop,
          Pool<T, Count>{problem.rows, problem.columns, x.byte_stride(2), x.byte_stride(3),
                         y.shape[2] * y.shape[3], problem.kind == Kind::kAverage,
                         problem.counts_padding, problem.column_major},
          gpu);
    };
    return packs ? plan_for(std::integral_constant<int, kPackCount<T>>())
                 : plan_for(std::integral_constant<int, 1>());
  };
  if (x.type == DataType::kI8) return plan(int8_t{});
  return x.type == DataType::kU8 ? plan(uint8_t{}) : with_float(x.type, plan);
}

}  // namespace tilework::pool
