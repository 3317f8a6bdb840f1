#include "ops/conv/cuda/hopper/tiling.h"

#include "core/text.h"

namespace tilework::conv2d::on_gpu::hopper {
namespace {

constexpr int kMostShared = 227 * 1024;
constexpr int kMostSplits = 8;  // the largest cluster that every Hopper GPU runs
constexpr int kLargestBox = 256;

// The limits of TMA's im2col mode.
bool suits_tma(const Sweep& sweep) {
  return sweep.stride <= 8 && std::abs(sweep.pad) < 128 && std::abs(sweep.overhang()) < 128 &&
         (sweep.views - 1) * sweep.dilation < 256;
}

bool is_nested(const Geometry& g) {
  int64_t extent = int64_t{g.groups} * g.inputs * g.width;
  for (const auto& [size, stride] : {std::pair<int64_t, int64_t>{g.columns.input, g.x.column},
                                     {g.rows.input, g.x.row},
                                     {g.batch, g.x.sample}}) {
    if (size > 1 && stride < extent) return false;
    if (size > 1) extent = size * stride;
  }
  return extent < int64_t{1} << 40;
}

Loader loader_for(const Geometry& g, const Product& product, const Tiling& tiling) {
  if (product.unfolded) return Loader::kWindows;
  const int count = 16 / g.width;
  if (product.inputs % count == 0 && g.has_channel_packs(g.x, count)) {
    // TMA would fill half a product's depth with the next group's inputs, whose NaNs must not leak.
    const bool leaks = product.groups > 1 && product.inputs % 16 != 0 && product.bundle == 1;
    if (g.width == 4 ||
        (!leaks && is_nested(g) && suits_tma(tiling.rows) && suits_tma(tiling.columns)))
      return Loader::kChannels;
  }
  const bool planes = g.width == 2 && tiling.rows.is_identity() && tiling.columns.is_identity() &&
                      Tiling::plane_pack(g) > 1;
  return planes ? Loader::kPlanes : Loader::kGather;
}

// Gives each ring two stages, and then one more to whichever is fewer steps ahead.
bool lay_out(const Product& product, int64_t rounds, Tiling& t) {
  SharedLayout& s = t.shared;
  t.boxes = static_cast<int>(ceil_div(t.staged, kLargestBox));
  s.filter_stage_bytes = t.channels * cuda::kRowBytes;
  s.image_stage_bytes =
      static_cast<int>(std::max<int64_t>(round_up(t.staged, int64_t{8} * t.boxes), 64)) *
      cuda::kRowBytes;
  s.slab_bytes = kBandChannels * (kSlabPositions + 8) * (t.wide ? 4 : 2);
  const auto place = [&] {
    s.image = s.filter_stages * s.filter_stage_bytes;
    s.slabs = s.image + s.image_stages * s.image_stage_bytes;
    s.pixels = s.slabs + kConsumers * s.slab_bytes;
    s.windows = s.pixels + kConsumers * kSlabPositions * 16;
    s.barriers = s.windows + (product.unfolded ? product.blocks() * product.block_inputs * 8 : 0);
    s.steps = s.barriers + 2 * kMostStages * 16;
    s.bytes = static_cast<int>(round_up(s.steps + kMostStages * 4, 1024));
    return s.bytes <= kMostShared;
  };
  const auto grow = [&](int& count, int64_t useful) {
    if (count >= std::min<int64_t>(useful, kMostStages)) return false;
    ++count;
    if (place()) return true;
    --count;
    return false;
  };
  const int taps = t.rows.taps * t.columns.taps, views = t.rows.views * t.columns.views;
  const int64_t stages = rounds * ceil_div(t.stages, t.splits),
                steps = ceil_div(stages * taps, views);
  s.filter_stages = s.image_stages = 2;
  if (!place()) return false;
  for (bool grown = true; grown;) {
    const bool image_first = (s.image_stages - 1) * taps <= (s.filter_stages - 1) * views;
    grown = (image_first && grow(s.image_stages, stages)) || grow(s.filter_stages, steps) ||
            grow(s.image_stages, stages);
  }
  return place();
}

// A view for each tap, a halo, and a halo with rows of even length, whose stores can be pairs.
std::vector<Sweep> sweeps_of(const Sweep& plain, bool pairs) {
  std::vector<Sweep> sweeps{plain};
  Sweep shared = plain.with_halo();
  if (shared.views == plain.views) return sweeps;
  sweeps.push_back(shared);
  if (pairs && shared.output % 2 == 0 && shared.size++ % 2 == 1) sweeps.push_back(shared);
  return sweeps;
}

}  // namespace

int Tiling::plane_pack(const Geometry& g) {
  int count = 8;
  while (count > 1 && !g.has_pixel_packs(g.x, count)) count /= 2;
  return count;
}

int Tiling::pack_of(const Geometry& g, const Product& product, const ImageStrides& strides) const {
  const int most = wide ? 4 : 8;
  if (g.y.has_channels_closest())
    return product.outputs % most == 0 && g.has_channel_packs(strides, most) ? most : 1;
  for (int count = most; count > 1; count /= 2) {
    const bool in_planes = columns.size == columns.output && g.has_pixel_packs(strides, count) &&
                           int64_t{rows.size} * columns.size % count == 0;
    const bool in_rows =
        (columns.size | columns.output) % count == 0 && strides.column == g.width &&
        (strides.sample | strides.channel | strides.row) % (int64_t{count} * g.width) == 0;
    if (in_planes || in_rows) return count;
  }
  return 1;
}

std::string Tiling::name() const {
  const int halo = (rows.halo() > 0 ? 1 : 0) + (columns.halo() > 0 ? 2 : 0);
  constexpr std::array kHalos{"no halo", "row halo", "column halo", "full halo"};
  return text("wgmma ", positions, "x", channels, ", ", kHalos[halo], ", pitch ", columns.size,
              splits > 1 ? text(", split in ", splits) : ", whole sums");
}

std::vector<Tiling> tilings_of(const Geometry& g, const Product& product, bool has_residual,
                               int multiprocessors) {
  std::vector<Tiling> all;
  const auto add_splits = [&](Tiling t) {
    const int64_t positions = saturating_product({g.batch, t.rows.size, t.columns.size});
    const int64_t halo = int64_t{t.rows.halo()} * t.columns.size + t.columns.halo();
    t.channel_tiles = ceil_div(product.outputs, t.channels);
    t.tiles =
        saturating_product({t.channel_tiles, product.groups, ceil_div(positions, t.positions)});
    if (std::max(positions, t.tiles) >= 1 << 30 || halo > kMostShared / cuda::kRowBytes) return;
    t.staged = t.positions + static_cast<int>(halo);
    t.stages = product.blocks() * t.rows.views * t.columns.views;
    t.loader = loader_for(g, product, t);
    // A bundle's NaNs are recomputed from whole sums.
    const auto most = std::min<int64_t>(
        {product.bundle > 1 ? 1 : kMostSplits, t.stages, multiprocessors / t.tiles});
    for (t.splits = 1; t.splits == 1 || t.splits <= most; ++t.splits) {
      t.wide = g.width == 4 || has_residual || !g.activation.is_clip() || t.splits > 1;
      const bool shortens =
          t.splits == 1 || ceil_div(t.stages, t.splits) < ceil_div(t.stages, t.splits - 1);
      if (shortens && lay_out(product, ceil_div(t.tiles, multiprocessors), t)) all.push_back(t);
    }
  };
  for (const Sweep& rows : sweeps_of(product.rows, false)) {
    for (const Sweep& columns : sweeps_of(product.columns, !g.y.has_channels_closest())) {
      for (size_t i = 0; i < kTiles.size(); ++i) {
        const auto [bands, positions] = kTiles[i];
        if (g.width == 4 && kTiles[i].sums() > 64) continue;
        const Tiling t{.tile = i, .rows = rows, .columns = columns};
        for (const bool stacked : {false, true}) {
          if (stacked ? product.outputs <= bands * kBandChannels : bands > 1) continue;
          Tiling each = t;
          each.stacked = stacked;
          each.channels = bands * kBandChannels * (stacked ? kConsumers : 1);
          each.positions = positions * (stacked ? 1 : kConsumers);
          add_splits(each);
        }
      }
    }
  }
  return all;
}

}  // namespace tilework::conv2d::on_gpu::hopper
