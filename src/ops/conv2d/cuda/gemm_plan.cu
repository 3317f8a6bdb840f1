// Plans and launches the implicit GEMM, and adds up its parts where it was split.
#include "ops/conv2d/cuda/algorithm.cuh"
#include "ops/conv2d/cuda/gemm_parameters.h"

namespace tilework::conv2d::on_gpu {
namespace {

constexpr int kAddThreads = 256;

template <class T>
__global__ void __launch_bounds__(kAddThreads) add_parts(const __grid_constant__ GemmParameters p) {
  const Geometry& g = p.geometry;
  const int64_t elements = p.pixels * p.channels;
  cuda::await_prior_kernels();
  cuda::for_each_item(elements, [&](int64_t element) {
    const auto at = p.part_row.divide(element);
    const auto pixel = p.locate(p.along_channels ? at.quotient : at.remainder);
    const int64_t channel = p.along_channels ? at.remainder : at.quotient;
    const auto offset = [&](const ImageStrides& strides) {
      return strides.at_pixel(pixel.sample, pixel.row, pixel.column) + channel * strides.channel;
    };
    float sum = 0;
    for (int split = 0; split < p.splits; ++split) sum += p.parts[split * elements + element];
    if (p.data.residual != nullptr)
      sum += cuda::widen(cuda::load<T>(p.data.residual + offset(g.residual)));
    cuda::store(p.data.y + offset(g.y), activate<T>(sum, g.activation));
  });
}

GemmParameters parameters_of(const Geometry& g, const Terms& terms, const GemmTiling& tiling) {
  const int count = kChunkBytes / g.width;
  const bool along_channels = g.y.has_channels_closest();
  const auto has_packs = [&](const ImageStrides& strides) {
    return along_channels ? g.outputs % count == 0 && g.has_channel_packs(strides, count)
                          : g.has_pixel_packs(strides, count);
  };
  return {.geometry = g,
          .terms = terms,
          .pixels = g.pixels(),
          .channels = g.channels(),
          .steps = terms.steps(),
          .splits = tiling.splits,
          .split_steps = tiling.split_steps,
          .channel_tiles = cuda::Divisor<int32_t>(tiling.channel_tiles),
          .groups = cuda::Divisor<int32_t>(g.groups),
          .pixel_tiles = cuda::Divisor<int32_t>(tiling.blocks > 0 ? tiling.pixel_tiles : 1),
          .rows = cuda::Divisor<int64_t>(g.rows.output),
          .columns = cuda::Divisor<int64_t>(g.columns.output),
          .along_channels = along_channels,
          .packs = has_packs(g.y) && has_packs(g.residual),
          .part_row = cuda::Divisor<int64_t>(along_channels ? g.channels() : g.pixels())};
}

// Every loader stages the same values, so an address never changes a result.
class Gemm final : public Algorithm {
 public:
  Gemm(const Problem& problem, const Geometry& g, const Terms& terms, const cuda::Gpu& gpu)
      : Algorithm(problem, gpu,
                  plan_reordering("gemm", channels_last_axes(problem.filter), g.width,
                                  kChunkBytes / g.width, gpu)),
        tiling_(g, terms.steps(), gpu.multiprocessors, gpu.forced_algorithm),
        loader_(loader_for(g)),
        parameters_(parameters_of(g, terms, tiling_)),
        add_blocks_(cuda::grid_for(ceil_div(g.pixels() * g.channels(), kAddThreads), gpu)) {
    const GemmTile& tile = kGemmTiles[tiling_.tile];
    cuda::with_float(problem.x.type, [&]<class T>(T) {
      const auto kernel = [&](Loader loader) {
        return Kernel(gemm_kernel_for<T>(tiling_.tile, loader), gpu.id, tile.threads(),
                      tile.shared_bytes());
      };
      aligned_ = kernel(loader_);
      unaligned_ = kernel(Loader::kGather);
      if (tiling_.splits > 1) add_ = {add_parts<T>, gpu.id, kAddThreads};
    });
    if (add_) parts_ = workspace_.book<float>({tiling_.splits, g.pixels(), g.channels()});
  }

  void run(const Call& call) const override {
    if (tiling_.blocks == 0) return;
    GemmParameters parameters = parameters_;
    const Pointers& data = parameters.data = prepare(call);
    parameters.packs &= cuda::is_aligned(data.y) && cuda::is_aligned(data.residual);
    if (add_) parameters.parts = parts_.in(call.workspace);
    (cuda::is_aligned(data.x) ? aligned_ : unaligned_)
        .launch(tiling_.blocks, parameters, call.stream);
    if (add_) add_.launch(add_blocks_, parameters, call.stream);
  }

  std::string describe() const override {
    constexpr std::array kLoaders{"gathered", "copied by channels", "copied by planes"};
    return text(tiling_.name(), ", cuda, ", parameters_.geometry.width == 2 ? "tensor cores, " : "",
                kLoaders[static_cast<size_t>(loader_)],
                add_ ? text(", split in ", tiling_.splits, ", ") : ", ",
                cuda::describe_grid(tiling_.blocks, kGemmTiles[tiling_.tile].threads()));
  }

 private:
  using Kernel = cuda::Kernel<GemmParameters>;

  GemmTiling tiling_;
  Loader loader_;
  GemmParameters parameters_;
  int64_t add_blocks_;
  Kernel aligned_, unaligned_, add_;
  Slot<float> parts_;
};

}  // namespace

std::unique_ptr<Conv2DPlan> plan_gemm(const Problem& problem, const cuda::Gpu& gpu) {
  const Geometry geometry(problem);
  return std::make_unique<Gemm>(problem, geometry, Terms(geometry), gpu);
}

}  // namespace tilework::conv2d::on_gpu
