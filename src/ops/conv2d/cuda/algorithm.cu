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

Algorithm::Algorithm(const Problem& problem, const cuda::Gpu& gpu, std::string_view name,
                     const std::vector<FilterAxis>& axes, int unit)
    : gpu_(gpu.shared_from_this()),
      takes_packed_(problem.attributes.packed_filter),
      packed_bytes_(size_of(problem.filter.type)),
      form_(text(problem.filter.type, " ", problem.filter.shape, " in ", problem.attributes.groups,
                 " groups, ", name, ", on GPU ", gpu.id)) {
  Loop loop{std::vector<LoopAxis>(axes.size())};
  for (size_t i = axes.size(); i-- > 0;) {
    const auto [size, stride] = axes[i];
    const int64_t padded = i + 1 == axes.size() ? round_up(size, unit) : size;
    loop.axes[i] = {size, {packed_bytes_, stride}};
    lies_packed_ &= padded == size && (size == 1 || stride == packed_bytes_);
    packed_bytes_ = saturating_product({packed_bytes_, padded});
  }
  Booking apart;  // for the check of its size
  packed_ = (takes_packed_ ? apart : workspace_).book<std::byte>({packed_bytes_});
  const auto plan = [&](auto function) { return cuda::plan_map("pack", loop, function, gpu); };
  pack_ = problem.filter.type == DataType::kF32 ? plan(CopyAndPad<uint32_t, 4>{})
          : unit == 4                           ? plan(CopyAndPad<uint16_t, 4>{})
                                                : plan(CopyAndPad<uint16_t, 8>{});
}

PackedFilter Algorithm::pack_filter(const void* filter, void* stream) const {
  // Refuses a stream that is being captured, before anything is queued on it.
  gpu_->wait(stream);
  const auto packed = gpu_->allocate_shared(packed_bytes_);
  pack_->run({{filter}, {packed.get()}, nullptr, stream});
  gpu_->wait(stream);
  return {form_, packed};
}

Pointers Algorithm::prepare(const Call& call, bool reads_plain_filter) const {
  const auto input = [&](Input index) { return static_cast<const std::byte*>(call.inputs[index]); };
  Pointers data{input(kX), input(kFilter), input(kBias), input(kResidual),
                static_cast<std::byte*>(call.outputs[0])};
  if (takes_packed_ || reads_plain_filter || (lies_packed_ && cuda::is_aligned(data.filter)))
    return data;
  pack_->run({{data.filter}, {packed_.in(call.workspace)}, nullptr, call.stream});
  data.filter = packed_.in(call.workspace);
  return data;
}

}  // namespace tilework::conv2d::on_gpu
