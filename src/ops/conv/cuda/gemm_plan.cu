// Plans and launches the implicit GEMM.
#include "cuda/gemm/kernel.cuh"
#include "ops/conv/cuda/algorithm.cuh"
#include "ops/conv/cuda/gemm_parameters.h"

namespace tilework::conv2d::on_gpu {
namespace {

GemmParameters parameters_of(const Geometry& g, const gemm::Tiling& tiling) {
  const int count = kChunkBytes / g.width;
  const bool along_channels = g.y.has_channels_closest();
  const auto has_packs = [&](const ImageStrides& strides) {
    return along_channels ? g.outputs % count == 0 && g.has_channel_packs(strides, count)
                          : g.has_pixel_packs(strides, count);
  };
  const gemm::Output output{.y_column = g.y.channel,
                            .residual_column = g.residual.channel,
                            .bias_column = g.bias_stride,
                            .bias_product = g.outputs * g.bias_stride,
                            .epilogue = {.activation = g.activation},
                            .along_columns = along_channels,
                            .packs = has_packs(g.y) && has_packs(g.residual)};
  return {gemm::Launch(extent_of(g), tiling, output), g, Terms(g),
          cuda::Divisor<int64_t>(g.rows.output), cuda::Divisor<int64_t>(g.columns.output)};
}

// Every loader stages the same values, so an address never changes a result.
class Gemm final : public Algorithm {
 public:
  Gemm(const Problem& problem, const Geometry& g, const gemm::Tiling& tiling, const cuda::Gpu& gpu)
      : Algorithm(problem, gpu,
                  gemm::plan_reordering("gemm", channels_last_axes(problem.filter), g.width,
                                        kChunkBytes / g.width, gpu)),
        loader_(loader_for(g)),
        parameters_(parameters_of(g, tiling)),
        launcher_(problem.x.type, extent_of(g), tiling, gpu, workspace_) {
    cuda::with_float(problem.x.type, [&]<class T>(T) {
      aligned_ = launcher_.load(gemm_kernel_for<T>(tiling.tile, loader_));
      unaligned_ = launcher_.load(gemm_kernel_for<T>(tiling.tile, Loader::kGather));
    });
  }

  void run(const Call& call) const override {
    if (parameters_.rows == 0 || parameters_.columns == 0) return;
    GemmParameters parameters = parameters_;
    const Pointers data = prepare(call);
    parameters.x = data.x;
    parameters.filter = data.filter;
    launcher_.launch(cuda::is_aligned(data.x) ? aligned_ : unaligned_, parameters,
                     {.bias = data.bias, .residual = data.residual, .y = data.y}, call);
  }

  std::string describe() const override {
    constexpr std::array kLoaders{"gathered", "copied by channels", "copied by planes"};
    return launcher_.describe(text(parameters_.geometry.width == 2 ? "tensor cores, " : "",
                                   kLoaders[static_cast<size_t>(loader_)]));
  }

 private:
  Loader loader_;
  GemmParameters parameters_;
  gemm::Launcher<GemmParameters> launcher_;
  cuda::Kernel<GemmParameters> aligned_, unaligned_;
};

}  // namespace

std::unique_ptr<Plan> plan_gemm(const Problem& problem, const cuda::Gpu& gpu) {
  const Geometry geometry(problem);
  return std::make_unique<Gemm>(
      problem, geometry, choose_tiling(geometry, gpu.multiprocessors, gpu.forced_algorithm), gpu);
}

}  // namespace tilework::conv2d::on_gpu
