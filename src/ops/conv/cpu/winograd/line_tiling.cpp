#include "ops/conv/cpu/winograd/line_tiling.h"

#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/window.h"

namespace tilework::conv2d::winograd_1d {
namespace {

constexpr int64_t kMostLines = 128, kLeastLines = 4 * kTileRows;  // in a block

// Cycles for one vector at one point of a transform: of inputs or outputs, and of taps.
constexpr double kLineTransform = 2.5, kFilterTransform = 1.5;
constexpr double kCheck = 4;  // of one vector of outputs

// Products whose sums pass through memory at each point run this much slower than direct ones.
constexpr double kSlowdown = 1.1;

// The precision rule leaves no room for the transform's error in an output that is mostly padding,
// or whose sum at each point is so short that it may be small by chance. More points have more
// error.
bool suits(const Layer& layer, const Axis& along, const Axis& across) {
  const int64_t taps = ceil_div(along.taps, along.stride);
  const int64_t overhang = along.position(along.output - 1, along.taps - 1) - (along.input - 1);
  const int64_t fewest_across =
      across.dilation > 1 ? 1
                          : std::min(across.live_taps({0, 1}).size(),
                                     across.live_taps({across.output - 1, across.output}).size());
  return taps >= 2 && taps <= 7 && along.dilation == 1 && along.input >= along.taps &&
         std::max(along.pad, overhang) <= along.taps / 2 && along.stride <= 4 &&
         across.taps <= 15 && layer.inputs <= 2048 &&
         layer.inputs * along.stride * std::max<int64_t>(fewest_across, 1) >= (taps <= 5 ? 16 : 64);
}

}  // namespace

Tiling::Tiling(const Layer& layer, const FilterPanels& panels, bool down)
    : down(down),
      along(down ? layer.rows : layer.columns),
      across(down ? layer.columns : layer.rows),
      phases(along.stride),
      taps(ceil_div(along.taps, phases)),
      points(taps + kTile - 1),
      full_phases(along.taps - (taps - 1) * phases),
      products((points - 1) * phases + full_phases),
      lines(ceil_div(along.output, kTile) * across.output),
      lanes(layer.kernels.lanes),
      pitch(layer.inputs <= kStagedChannels ? layer.inputs
                                            : unaliased_pitch(round_up(layer.inputs, lanes))) {
  const auto [height, width] = oriented(down, ceil_div(along.output, kTile), across.output);
  limit = largest_block({height, width}, kMostLines, 1, [&](const BlockLimit& block) {
    return block.pixels() <= kLeastLines ||
           point_pitch(in_pixels(block.block())) * points * 4 <= layer.machine.l2_bytes;
  });

  const int64_t vectors = panels.panel_width() / lanes;
  const int64_t rows = even_piece(lines, kTileRows);
  const double transform = cost::non_fma_cycles(layer, kLineTransform);
  const double tile = cost::product(products, across.taps, (1 + cost::live_share(across)) / 2,
                                    layer.inputs, cost::tile_step(rows, vectors)) +
                      cost::product(panels.chunks(), cost::product(points, cost::kTile) +
                                                         cost::product(products, cost::kRun));
  line_and_panel = kSlowdown * tile / cost::product(rows) +
                   cost::product(vectors, cost::product(points, transform) + kTile * kCheck);
  if (!layer.stores_directly(&Strides::channel))
    line_and_panel +=
        kTile * cost::move(layer, panels.panel_width(), layer.y.channel, layer.y.column);
  const double words =
      down ? cost::product(layer.inputs) : cost::product(round_up(layer.inputs, lanes));
  line = cost::product(phases, std::min(across.stride, across.taps),
                       cost::product(words, points, transform) / cost::product(lanes) +
                           kTile * cost::stage_pixel(layer, layer.inputs, layer.x.column));
  transform_panel = cost::product(layer.inputs, vectors, products, across.taps,
                                  cost::non_fma_cycles(layer, kFilterTransform)) +
                    panels.pack_cycles() / cost::product(panels.panels());

  const int64_t blocks = ceil_div(height, limit.rows) * ceil_div(width, limit.columns);
  const double with_filter = cost::product(lines, line_and_panel) +
                             (layer.packed ? fetch(layer, panels, blocks) : transform_panel);
  cycles = cost::product(panels.panels(), with_filter) + cost::product(lines, line) + cost::kItem;
}

Block Tiling::in_pixels(Block block) const {
  Range& outputs = down ? block.rows : block.columns;
  outputs = Range{outputs.begin * kTile, outputs.end * kTile}.clipped(along.output);
  return block;
}

int64_t Tiling::phase_pitch(const Block& block) const {
  const WindowAxis window(across, down ? block.columns : block.rows);
  return saturating_product({window.size(), pitch}) + lanes;
}

int64_t Tiling::point_pitch(const Block& block) const {
  const int64_t tiles = ceil_div((down ? block.rows : block.columns).size(), kTile);
  return odd_lines(saturating_product({tiles, phases, phase_pitch(block)}));
}

double Tiling::fetch(const Layer& layer, const FilterPanels& panels, int64_t blocks) const {
  return cost::fetch(layer, cost::product(products, across.taps, layer.inputs, 4),
                     panels.panel_width(), blocks);
}

std::optional<Tiling> best_tiling(const Layer& layer, const FilterPanels& panels) {
  std::optional<Tiling> best;
  for (const bool down : {true, false}) {
    const auto [along, across] = oriented(down, layer.rows, layer.columns);
    if (layer.direct || !suits(layer, along, across)) continue;
    const Tiling tiling(layer, panels, down);
    if (!best || tiling.cycles < best->cycles) best = tiling;
  }
  return best;
}

std::optional<double> estimate(const Layer& layer) {
  const FilterPanels panels(layer, *layer.kernels.f32);
  const std::optional<Tiling> tiling = best_tiling(layer, panels);
  if (!tiling) return std::nullopt;
  return cost::product(layer.groups, tiling->cycles);
}

}  // namespace tilework::conv2d::winograd_1d
