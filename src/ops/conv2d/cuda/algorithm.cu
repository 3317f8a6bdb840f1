#include "ops/conv2d/cuda/algorithm.cuh"

#include "cuda/map.cuh"

namespace tilework::conv2d::on_gpu {
namespace {

template <class U, int Count>
struct CopyAndPad {
  static constexpr int kCount = Count, kOutputs = 1, kOperands = 2;

  __device__ void operator()(const cuda::Step<CopyAndPad>& step) const {
    cuda::store(step.address(0), step.template read<U>(1));
  }
};

}  // namespace

std::vector<FilterAxis> channels_last_axes(const Tensor& filter) {
  std::vector<FilterAxis> axes;
  for (const int axis : {0, 2, 3, 1})
    axes.push_back({filter.shape[axis], filter.byte_stride(axis)});
  return axes;
}

bool is_dense(const std::vector<FilterAxis>& axes, int width) {
  int64_t bytes = width;
  for (size_t i = axes.size(); i-- > 0; bytes = saturating_product({bytes, axes[i].size})) {
    if (axes[i].size != 1 && axes[i].stride != bytes) return false;
  }
  return true;
}

Packing plan_reordering(std::string_view name, const std::vector<FilterAxis>& axes, int width,
                        int unit, const cuda::Gpu& gpu) {
  Loop loop{std::vector<LoopAxis>(axes.size())};
  int64_t bytes = width;
  for (size_t i = axes.size(); i-- > 0;) {
    const auto [size, stride] = axes[i];
    loop.axes[i] = {size, {bytes, stride}};
    bytes = saturating_product({bytes, i + 1 == axes.size() ? round_up(size, unit) : size});
  }
  const auto plan = [&](auto function) { return cuda::plan_map("pack", loop, function, gpu); };
  return {std::string(name), bytes, axes.back().size % unit == 0 && is_dense(axes, width),
          width == 4  ? plan(CopyAndPad<uint32_t, 4>{})
          : unit == 4 ? plan(CopyAndPad<uint16_t, 4>{})
                      : plan(CopyAndPad<uint16_t, 8>{})};
}

Algorithm::Algorithm(const Problem& problem, const cuda::Gpu& gpu, Packing packing)
    : gpu_(gpu.shared_from_this()),
      takes_packed_(problem.attributes.packed_filter),
      packing_(std::move(packing)),
      form_(text(problem.filter.type, " ", problem.filter.shape, " in ", problem.attributes.groups,
                 " groups, ", packing_.name, ", on GPU ", gpu.id)) {
  Booking apart;  // for the check of its size
  packed_ = (takes_packed_ ? apart : workspace_).book<std::byte>({packing_.bytes});
}

PackedFilter Algorithm::pack_filter(const void* filter, void* stream) const {
  // Refuses a stream that is being captured, before anything is queued on it.
  gpu_->wait(stream);
  const auto packed = gpu_->allocate_shared(packing_.bytes);
  packing_.plan->run({{filter}, {packed.get()}, nullptr, stream});
  gpu_->wait(stream);
  return {form_, packed};
}

Pointers Algorithm::prepare(const Call& call, bool reads_plain_filter) const {
  const auto input = [&](Input index) { return static_cast<const std::byte*>(call.inputs[index]); };
  Pointers data{input(kX), input(kFilter), input(kBias), input(kResidual),
                static_cast<std::byte*>(call.outputs[0])};
  if (takes_packed_ || reads_plain_filter ||
      (packing_.is_identity && cuda::is_aligned(data.filter)))
    return data;
  packing_.plan->run({{data.filter}, {packed_.in(call.workspace)}, nullptr, call.stream});
  data.filter = packed_.in(call.workspace);
  return data;
}

}  // namespace tilework::conv2d::on_gpu
