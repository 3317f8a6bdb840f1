// Plans and launches the wgmma kernel.
#include "ops/conv/cuda/hopper/plan.cuh"

#include "cuda/gemm/cost.h"
#include "ops/conv/cuda/gemm_tiling.h"
#include "ops/conv/cuda/hopper/cost.h"
#include "ops/conv/cuda/hopper/parameters.cuh"

namespace tilework::conv2d::on_gpu {
namespace hopper {
namespace {

Parameters parameters_of(const Geometry& g, const Product& product, const Tiling& t,
                         int multiprocessors) {
  using Divisor = cuda::Divisor<int32_t>;
  return {.geometry = g,
          .product = product,
          .tiling = t,
          .batch = static_cast<int>(g.batch),
          .tiles = static_cast<int>(t.tiles),
          .clusters = static_cast<int>(std::min<int64_t>(t.tiles, multiprocessors)),
          .box_positions = t.box_positions(),
          .plane_pack = Tiling::plane_pack(g),
          .store_pack = std::min(t.pack_of(g, product, g.y), t.pack_of(g, product, g.residual)),
          .along_channels = g.y.has_channels_closest(),
          .splits = Divisor(t.splits),
          .channel_tiles = Divisor(t.channel_tiles),
          .groups = Divisor(product.groups),
          .rows = Divisor(t.rows.size),
          .columns = Divisor(t.columns.size),
          .row_views = Divisor(t.rows.views),
          .column_views = Divisor(t.columns.views)};
}

cuda::MappedShape<3> filter_shape(const Geometry& g, const Product& product) {
  const auto taps = static_cast<cuuint64_t>(product.filter_rows) * product.filter_columns;
  const auto bytes = static_cast<cuuint64_t>(product.tap_bytes);
  return {{bytes / 2, taps, static_cast<cuuint64_t>(g.channels())}, {bytes, bytes * taps}};
}

// An axis of size 1 has no stride of its own, and gets the one that TMA expects.
cuda::MappedShape<4> image_shape(const Geometry& g) {
  cuda::MappedShape<4> shape{{static_cast<cuuint64_t>(g.groups) * g.inputs, g.columns.input,
                              g.rows.input, static_cast<cuuint64_t>(g.batch)}};
  const std::array strides{g.x.column, g.x.row, g.x.sample};
  cuuint64_t extent = shape.sizes[0] * g.width;
  for (size_t i = 0; i < strides.size(); ++i) {
    shape.strides[i] = shape.sizes[i + 1] > 1 ? strides[i] : extent;
    extent = shape.strides[i] * shape.sizes[i + 1];
  }
  return shape;
}

// Every loader stages the same values, so an address never changes a result.
class Wgmma final : public Algorithm {
 public:
  Wgmma(const Problem& problem, const Geometry& g, const Product& product, const Tiling& tiling,
        const cuda::Gpu& gpu)
      : Algorithm(problem, gpu, plan_packing(problem.filter, g, product, gpu)),
        device_(gpu.id),
        parameters_(parameters_of(g, product, tiling, gpu.multiprocessors)),
        kernel_(cuda::with_float(problem.x.type,
                                 [&]<class T>(T) { return kernel_for<T>(tiling.tile); }),
                gpu.id, kThreads, tiling.shared.bytes, tiling.splits) {}

  void run(const Call& call) const override {
    Parameters p = parameters_;
    const Geometry& g = p.geometry;
    Tiling& t = p.tiling;
    p.data = prepare(call);
    if (!cuda::is_aligned(p.data.x) && t.loader != Loader::kWindows) t.loader = Loader::kGather;
    if (!cuda::is_aligned(p.data.y) || !cuda::is_aligned(p.data.residual)) p.store_pack = 1;
    p.filter_map = cuda::map_boxes(p.data.filter, filter_shape(g, p.product), t.channels, device_);
    if (g.width == 2 && t.loader == Loader::kChannels) {
      const cuda::PixelOrder order{{-t.columns.pad, -t.rows.pad},
                                   {t.columns.overhang(), t.rows.overhang()},
                                   {t.columns.stride, t.rows.stride}};
      p.image_map = cuda::map_pixels(p.data.x, image_shape(g), order, p.box_positions, device_);
    }
    kernel_.launch(blocks(), p, call.stream);
  }

  std::string describe() const override {
    constexpr std::array kLoaders{"gathered", "unfolded", "copied by channels", "copied by planes"};
    const Parameters& p = parameters_;
    return text(p.tiling.name(), ", cuda, ", p.geometry.width == 4 ? "three TF32 products, " : "",
                p.product.bundle > 1 ? text("bundles of ", p.product.bundle, " groups, ") : "",
                kLoaders[static_cast<size_t>(p.tiling.loader)], ", ",
                cuda::describe_grid(blocks(), kThreads));
  }

 private:
  int64_t blocks() const { return int64_t{parameters_.clusters} * parameters_.tiling.splits; }

  int device_;
  Parameters parameters_;
  cuda::Kernel<Parameters> kernel_;
};

}  // namespace
}  // namespace hopper

std::unique_ptr<Plan> plan_wgmma(const Problem& problem, const cuda::Gpu& gpu) {
  using namespace hopper;
  const Geometry g(problem);
  const std::string_view forced = gpu.forced_algorithm;
  // Splitting f32 into TF32 halves is a transform.
  const bool allowed = gpu.capability == 90 && (g.width == 2 || !problem.attributes.direct) &&
                       (forced.empty() || forced.starts_with("wgmma"));
  const std::optional<Product> product = allowed ? Product::of(g) : std::nullopt;
  if (!product || (forced.empty() && !is_worthwhile(g, *product))) return nullptr;

  std::vector<Tiling> tilings =
      tilings_of(g, *product, problem.residual.has_value(), gpu.multiprocessors);
  if (!forced.empty())
    std::erase_if(tilings, [&](const Tiling& t) {
      return t.name().find(forced.substr(5)) == std::string::npos;
    });
  if (tilings.empty()) return nullptr;
  const auto time_of = [&](const Tiling& t) {
    return estimate(g, *product, t, gpu.multiprocessors, {});
  };
  const Tiling best = std::ranges::min(tilings, {}, time_of);
  // Wider groups of f32 may also do better without a bundle's zeros.
  if (forced.empty() && product->bundle > 1 && g.width == 4) {
    const gemm::Tiling plain = choose_tiling(g, gpu.multiprocessors, "");
    if (estimate(extent_of(g), plain, gpu.multiprocessors, {}) < time_of(best)) return nullptr;
  }
  return std::make_unique<Wgmma>(problem, g, *product, best, gpu);
}

}  // namespace tilework::conv2d::on_gpu
