#include "ops/conv/cuda/hopper/cost.h"

#include <cmath>

namespace tilework::conv2d::on_gpu::hopper {

double estimate(const Geometry& g, const Product& product, const Tiling& t, int multiprocessors,
                const Costs& costs) {
  const auto count = [](int64_t total, int64_t each) {
    return static_cast<double>(ceil_div(total, each));
  };
  const Tile tile = kTiles[t.tile];
  const double stages = count(t.stages, t.splits);
  const double steps = stages * t.rows.taps * t.columns.taps / (t.rows.views * t.columns.views);
  const double depth = count(int64_t{product.inputs} * g.width, 32) / product.blocks();
  const int width = std::min(tile.positions, 128);
  const double products = kConsumers * depth * (g.width == 4 ? 3 : 1) * tile.sums() * 2 / width;
  const double multiplying =
      steps * std::max(products * width * costs.product,
                       costs.step + products * (costs.narrow_product + width * costs.product / 2));

  const bool by_tma = g.width == 2 && t.loader == Loader::kChannels;
  const double patch = by_tma                         ? 0
                       : t.loader == Loader::kWindows ? costs.window_patch
                       : t.loader == Loader::kPlanes
                           ? costs.plane_patch * 4 / Tiling::plane_pack(g)
                           : costs.patch + (t.columns.stride - 1) * costs.strided_patch;
  const double gathering = stages * (costs.stage + count(t.staged, int64_t{16} * g.width) * patch);
  const double bytes = steps * t.shared.filter_stage_bytes +
                       stages * t.shared.image_stage_bytes / (g.width == 4 ? 2 : 1);
  const double copying = bytes / 1024 * costs.copied_kibibyte;
  const double waiting =
      costs.latency * std::max(stages / t.shared.image_stages, steps / t.shared.filter_stages);

  const double slabs = tile.bands * count(tile.positions, kSlabPositions);
  const double stores = static_cast<double>(tile.sums()) / t.pack_of(g, product, g.y) / t.splits;
  const double finishing = slabs * (costs.slab + (t.wide ? costs.wide_slab : 0) +
                                    (t.splits > 1 ? costs.split_slab : 0)) +
                           stores * costs.store + costs.tile;

  // The parts of a tile overlap, but not perfectly: this lies between their maximum and their sum.
  const auto overlap = [](std::initializer_list<double> times) {
    double sum = 0;
    for (const double time : times) sum += time * time * time * time;
    return std::sqrt(std::sqrt(sum));
  };
  // A cluster lies within a group of at least 16 multiprocessors, but one group may be half that.
  const int groups = std::max(multiprocessors / 16 - 1, 0);
  const int resident =
      t.splits <= 2 ? multiprocessors / t.splits : groups * (16 / t.splits) + 8 / t.splits;
  const double rounds = count(t.tiles, resident);
  const double first = std::max(gathering, copying) / stages;
  return costs.launch + (t.splits > 1 ? costs.split : 0) + first +
         overlap({multiplying, gathering, copying, waiting}) + finishing +
         (rounds - 1) * overlap({multiplying + finishing, gathering, copying, waiting});
}

bool is_worthwhile(const Geometry& g, const Product& product) {
  const bool depthwise = g.inputs == 1 && g.groups > 1;
  // With three products for each, a bundle's zeros cost f32 more than the tensor cores gain.
  return !depthwise && ((g.width == 4 ? g.outputs : product.outputs) > 8 || g.inputs > 8);
}

}  // namespace tilework::conv2d::on_gpu::hopper
