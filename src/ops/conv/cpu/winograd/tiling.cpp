#include "ops/conv/cpu/winograd/tiling.h"

#include "ops/conv/cpu/cost.h"

namespace tilework::conv2d::winograd {
namespace {

constexpr int64_t kMostTiles = 11 * kTileRows;
constexpr int64_t kNewInputs = kTile * kSide;  // pixels staged for each tile of a row

bool suits(const Axis& axis) {
  // The precision rule lets an output's error depend on inputs up to 5 pixels away, which a tile of
  // a wider dilation exceeds. It also leaves no room for error in outputs that are mostly padding.
  const int64_t overhang = axis.position(axis.output - 1, 2) - (axis.input - 1);
  return axis.taps == 3 && axis.stride == 1 && axis.dilation <= 2 &&
         axis.output >= 2 * axis.dilation && std::max(axis.pad, overhang) <= axis.dilation;
}

int64_t tiles_along(const Axis& axis) { return ceil_div(axis.output, kTile * axis.dilation); }

// Whether enough tiles share the filter to repay reading a transform of four times its size.
bool stores_transform(const Layer& layer, const FilterPanels& panels, int64_t tiles) {
  if (!layer.packed) return tiles > kMostTiles;
  // A network's filters come from memory, and so need more tiles.
  if (layer.in_network) return tiles >= 4 * kTileRows;
  return tiles >= 2 * kTileRows || transformed_bytes(panels) <= layer.machine.l2_bytes;
}

FilterMode choose_mode(const Layer& layer, const FilterPanels& panels, int64_t tiles) {
  if (stores_transform(layer, panels, tiles)) return FilterMode::kStored;
  const bool fits = tiles <= FourTiles::kCount && layer.kernels.winograd->multiply_four != nullptr;
  return fits ? FilterMode::kInRegisters : FilterMode::kInCache;
}

int64_t tiles_of_sample(const Layer& layer) {
  return tiles_along(layer.rows) * tiles_along(layer.columns) * layer.rows.dilation *
         layer.columns.dilation;
}

}  // namespace

FilterPanels panels_for(const Layer& layer) {
  constexpr int64_t kChunk = 56;  // at a power of two, a chunk's nine taps would share cache sets
  const FilterPanels widest(layer, *layer.kernels.f32, kChunk);
  if (stores_transform(layer, widest, tiles_of_sample(layer))) return widest;
  // Threads that share a panel would each transform it, so there are more and narrower ones.
  return {layer, *layer.kernels.f32, kChunk, 2 * layer.kernels.lanes};
}

Tiling::Tiling(const Layer& layer, const FilterPanels& panels)
    : rows(tiles_along(layer.rows)),
      columns(tiles_along(layer.columns)),
      per_sample(tiles_of_sample(layer)),
      tile_pitch(unaliased_pitch(round_up(layer.inputs, layer.kernels.lanes))),
      mode(choose_mode(layer, panels, per_sample)) {
  // Every block reads the whole filter, so a block may outgrow L2 as far as the filter does.
  const int64_t room =
      std::max(layer.machine.l2_bytes,
               std::min(transformed_bytes(panels),
                        layer.machine.l3_bytes / std::max(6, 2 * layer.machine.threads)));
  const int64_t fitting = room / (kPoints * tile_pitch * 4);
  block_tiles = std::clamp(fitting / kTileRows * kTileRows, 4 * kTileRows, kMostTiles);

  const int64_t lanes = layer.kernels.lanes;
  const int64_t vectors = panels.panel_width() / lanes;
  const int64_t tile_rows = even_piece(per_sample, kTileRows);
  const double product =
      cost::product(layer.inputs, cost::tile_step(tile_rows, vectors)) +
      cost::product(mode == FilterMode::kStored ? 1 : panels.chunks(), cost::kTile);
  tile_and_panel = kPoints * product / cost::product(tile_rows) +
                   cost::non_fma_cycles(layer, cost::product(vectors, cost::kOutputTransform));
  if (!layer.stores_directly(&Strides::channel)) {
    tile_and_panel += kTile * kTile *
                      cost::move(layer, panels.panel_width(), layer.y.channel,
                                 layer.y.column * layer.columns.dilation);
  }
  tile = cost::non_fma_cycles(layer,
                              cost::product(ceil_div(layer.inputs, lanes), cost::kInputTransform));
  if (layer.x.channel != layer.bytes()) {
    tile += kNewInputs * cost::move(layer, layer.inputs, layer.x.channel,
                                    layer.x.column * layer.columns.dilation);
  }
  // Unless it stays in registers, a chunk's transform is larger than L1.
  const double transform =
      cost::kFilterTransform +
      (mode == FilterMode::kInCache ? cost::product(kPoints, lanes, cost::kWordFromL2) : 0);
  transform_panel = cost::non_fma_cycles(layer, cost::product(layer.inputs, vectors, transform)) +
                    (layer.packed ? 0 : panels.pack_cycles() / cost::product(panels.panels()));
}

std::optional<double> estimate(const Layer& layer) {
  // With few input channels the transform's error is large beside the sum's own scale; with very
  // many, a block of transformed tiles is too large for the workspace.
  if (layer.direct || !suits(layer.rows) || !suits(layer.columns) || layer.inputs < 16 ||
      layer.inputs > 2048) {
    return std::nullopt;
  }
  const FilterPanels panels = panels_for(layer);
  const Tiling tiling(layer, panels);
  const double tile = cost::product(panels.panels(), tiling.tile_and_panel) + tiling.tile;
  const double filter =
      layer.packed && tiling.mode == FilterMode::kStored ? 0 : tiling.transform_panel;
  return cost::product(layer.groups, cost::product(tiling.per_sample, tile) +
                                         cost::product(panels.panels(), filter) + cost::kItem);
}

}  // namespace tilework::conv2d::winograd
