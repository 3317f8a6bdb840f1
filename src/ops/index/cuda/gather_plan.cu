// A map over dst. A pack is either a piece of one chosen row, moved whole, or the elements that as
// many indices choose. The same launch checks the indices in their own order, which names the
// first bad one and finds it even if dst is empty.
#include "ops/index/gather_plan.h"

#include "cuda/flag.cuh"
#include "cuda/map.cuh"

namespace tilework::gather {
namespace {

using namespace cuda;

template <class U, class Index>
struct Gather {
  static constexpr int kCount = kPackCount<U>, kOutputs = 1, kOperands = 3;
  uint64_t size;
  int64_t stride;
  Walk<2> indices;  // their offsets and positions
  Alarm alarm;

  // Out of [0, size) if the index is bad.
  __device__ uint64_t resolve(int64_t index) const {
    return static_cast<uint64_t>(index) + (index < 0 ? size : 0);
  }
  __device__ bool is_good(uint64_t row) const { return row < size; }

  __device__ void begin(std::byte* const* data) const {
    for_each_item(indices.packs(), [&](int64_t item) {
      const auto at = indices.locate(item);
      const auto index = load<Index>(data[kIndices] + at.offsets[0]);
      if (!is_good(resolve(index))) alarm.raise(at.offsets[1], index);
    });
  }

  __device__ void operator()(const Step<Gather>& step) const {
    const std::byte* data = step.address(kData);
    if (step.stride(kIndices) == 0) {
      const uint64_t row = resolve(load<Index>(step.address(kIndices)));
      step.write(kDst, is_good(row)
                           ? load_pack<U, kCount>(data + static_cast<int64_t>(row) * stride,
                                                  step.stride(kData), step.count())
                           : Pack<U>{});
      return;
    }
    const auto chosen = step.template read<Index>(kIndices);
    step.write_each(kDst, [&](int i) {
      const uint64_t row = resolve(chosen[i]);
      return i < step.count() && is_good(row)
                 ? load<U>(data + static_cast<int64_t>(row) * stride + i * step.stride(kData))
                 : U{};
    });
  }
};

}  // namespace

std::unique_ptr<Plan> plan_on_cuda(const Problem& problem, const cuda::Gpu& gpu) {
  const Tensor distinct = problem.indices.without_repeats();
  const Tensor positions = Tensor::make("indices", DataType::kU8, distinct.shape);
  const Walk<2> indices(loop_over({&distinct, &positions}), 1);
  const Alarm alarm(kPrototype.name, "indices", distinct.shape, problem.size);
  return with_width(problem.width, [&]<class U>(U) {
    const auto plan = [&]<class Index>(Index) {
      return plan_map(
          "check and gather", problem.loop,
          Gather<U, Index>{static_cast<uint64_t>(problem.size), problem.stride, indices, alarm},
          gpu, indices.packs());
    };
    return distinct.type == DataType::kI32 ? plan(int32_t{}) : plan(int64_t{});
  });
}

}  // namespace tilework::gather
