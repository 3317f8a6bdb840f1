#include "cuda/gemm/packing.h"

#include "cuda/map.cuh"

namespace tilework::cuda::gemm {
namespace {

template <class U, int Count>
struct CopyAndPad {
  static constexpr int kCount = Count, kOutputs = 1, kOperands = 2;

  __device__ void operator()(const Step<CopyAndPad>& step) const {
    store(step.address(0), step.template read<U>(1));
  }
};

}  // namespace

bool is_dense(const std::vector<SourceAxis>& axes, int width) {
  int64_t bytes = width;
  for (size_t i = axes.size(); i-- > 0; bytes = saturating_product({bytes, axes[i].size})) {
    if (axes[i].size != 1 && axes[i].stride != bytes) return false;
  }
  return true;
}

Packing plan_reordering(std::string_view name, const std::vector<SourceAxis>& axes, int width,
                        int unit, const Gpu& gpu) {
  Loop loop{std::vector<LoopAxis>(axes.size())};
  int64_t bytes = width;
  for (size_t i = axes.size(); i-- > 0;) {
    const auto [size, stride] = axes[i];
    loop.axes[i] = {size, {bytes, stride}};
    bytes = saturating_product({bytes, i + 1 == axes.size() ? round_up(size, unit) : size});
  }
  const auto plan = [&](auto function) { return plan_map("pack", loop, function, gpu); };
  return {std::string(name), bytes, axes.back().size % unit == 0 && is_dense(axes, width),
          width == 4  ? plan(CopyAndPad<uint32_t, 4>{})
          : unit == 4 ? plan(CopyAndPad<uint16_t, 4>{})
                      : plan(CopyAndPad<uint16_t, 8>{})};
}

std::shared_ptr<const void> Packing::pack(const Gpu& gpu, const void* data, void* stream) const {
  // Refuses a stream that is being captured, before anything is queued on it.
  gpu.wait(stream);
  auto packed = gpu.allocate_shared(bytes);
  plan->run({{data}, {packed.get()}, nullptr, stream});
  gpu.wait(stream);
  return packed;
}

}  // namespace tilework::cuda::gemm
