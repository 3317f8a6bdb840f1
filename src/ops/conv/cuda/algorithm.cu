#include "ops/conv/cuda/algorithm.cuh"

namespace tilework::conv2d::on_gpu {

std::vector<SourceAxis> channels_last_axes(const Tensor& filter) {
  std::vector<SourceAxis> axes;
  for (const int axis : {0, 2, 3, 1})
    axes.push_back({filter.shape[axis], filter.byte_stride(axis)});
  return axes;
}

Algorithm::Algorithm(const Problem& problem, const cuda::Gpu& gpu, Packing packing)
    : gpu_(gpu.shared_from_this()),
      takes_packed_(problem.attributes.packed_filter),
      packing_(std::move(packing)),
      filter_{
          .index = kFilter,
          .form = text(problem.filter.type, " ", problem.filter.shape, " in ",
                       problem.attributes.groups, " groups, ", packing_.name, ", on GPU ", gpu.id),
          .bytes = packing_.bytes} {
  Reservation apart;  // for the check of its size
  packed_ = (takes_packed_ ? apart : workspace_).reserve<std::byte>({packing_.bytes});
}

std::shared_ptr<const void> Algorithm::pack_input(size_t /*index*/, const void* filter,
                                                  void* stream) const {
  return packing_.pack(*gpu_, filter, stream);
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
