// Implicit GEMM with vectors across output channels. It takes every layer, and is at its best on
// channels-last tensors and wherever a long reduction repays the transposes of other layouts.
#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/channel_tiles.h"
#include "ops/conv/cpu/cost.h"

namespace tilework::conv2d {
namespace channel_gemm {
namespace {

constexpr int64_t kMostPixels = 512;
constexpr double kListPixel = 4;  // cycles to enter a pixel in the list of tiles

// Cycles, for one group.
struct Model {
  Model(const Layer& layer, const FilterPanels& panels, bool in_place) {
    const int64_t lanes = layer.kernels.lanes;
    const int64_t rows = std::min<int64_t>(layer.pixels(), kTileRows);
    const double vectors =
        cost::product(ceil_div(layer.outputs, lanes), 1.0 / cost::product(panels.panels()));
    const int64_t widest = panels.panel_width() / lanes;
    // Tiles skip most padded rows, but only some of the padded columns unless they are cut there.
    const double columns = cost::live_share(layer.columns);
    const double live = cost::live_share(layer.rows) *
                        (TileList::cuts_at_padding(layer.columns) ? columns : (1 + columns) / 2);
    const double tile =
        cost::product(panels.words(), layer.taps(), live, cost::tile_step(rows, widest),
                      vectors / cost::product(widest)) +
        cost::product(panels.chunks(), cost::kTile + cost::product(layer.rows.taps, cost::kRun));
    pixel_and_panel = tile / cost::product(rows);
    if (!layer.stores_directly(&Strides::channel)) {
      pixel_and_panel += cost::move(layer, panels.panel_width(), layer.y.channel, layer.y.column);
    }
    const int64_t reads = std::min(layer.rows.stride, layer.rows.taps) *
                          std::min(layer.columns.stride, layer.columns.taps);
    const int64_t step = layer.x.column * (layer.columns.taps == 1 ? layer.columns.stride : 1);
    pixel = (layer.taps() > 1 ? kListPixel : 0) +
            (in_place ? 0 : cost::product(reads, cost::stage_pixel(layer, panels.words(), step)));
  }

  double pixel_and_panel, pixel;
};

class ChannelGemm final : public Algorithm {
 public:
  explicit ChannelGemm(const Layer& layer)
      : Algorithm(layer),
        panels_(layer_, layer_.gemm_kernel()),
        tiles_(layer_, panels_),
        limit_(largest_block(image_of(layer_), kMostPixels, kTileRows,
                             [this](const BlockLimit& limit) {
                               return tiles_.input_words(limit) * 4 <= layer_.machine.l2_bytes / 2;
                             })),
        // Partial sums leave the cache between chunks anyway; this only bounds their memory.
        most_channels_(std::min(layer_.outputs, round_up(layer_.machine.l2_bytes / limit_.pixels(),
                                                         panels_.panel_width()))),
        pack_first_(layer_.pixels() > 2 * limit_.pixels() || panels_.packed_words() <= 4096),
        grid_(layer_, shape()) {
    tiles_.reserve(scratch_, limit_, most_channels_);
    set_schedule({.name = kChannelGemm.name,
                  .items = grid_.items(),
                  .threads = grid_.threads(),
                  .packing = panels_.form(),
                  .packed_bytes = panels_.packed_bytes(),
                  .pack_items = panels_.parts(),
                  .pack_first = pack_first_});
  }

 private:
  std::string describe_tiling() const override {
    return text(kTileRows, "x", panels_.panel_width(),
                panels_.kernel().depth_step > 1 ? " dot-product tiles, " : " tiles, ",
                grid_.describe());
  }

  Grid::Shape shape() const {
    const Model model(layer_, panels_, tiles_.reads_in_place());
    const double pack = panels_.pack_cycles() / cost::product(panels_.panels());
    const double fetch = cost::fetch_again(layer_, cost::product(panels_.words(), layer_.taps(), 4),
                                           panels_.panel_width());
    const double word = layer_.in_network ? cost::kWordFromOtherCore : cost::kWordFromL2;
    return {
        .limit = limit_,
        .column_unit = 1,  // a tile of five rows is as efficient as one of six
        .groups = layer_.groups,
        .channels = layer_.outputs,
        .channel_unit = panels_.panel_width(),
        .most_channels = most_channels_,
        .cycles_for_both = model.pixel_and_panel,
        .cycles_for_pixel = model.pixel + cost::product(panels_.words(), word),
        .cycles_for_channel_unit = layer_.packed || pack_first_ ? std::max(pack / 3, fetch) : pack};
  }

  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* scratch) const override {
    panels_.prepack(filter, panels_.part(item), packed, tiles_.panel(scratch));
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    panels_.unpack(packed, panels_.part(item), filter);
  }

  void compute(const Operands& operands, int64_t item, std::byte* scratch) const override {
    tiles_.compute(operands, grid_.item(item), scratch);
  }

  FilterPanels panels_;
  ChannelTiles tiles_;
  BlockLimit limit_;
  int64_t most_channels_;
  bool pack_first_;
  Grid grid_;
};

std::optional<double> estimate(const Layer& layer) {
  const FilterPanels panels(layer, layer.gemm_kernel());
  const Model model(layer, panels, ChannelTiles(layer, panels).reads_in_place());
  const double pixel = cost::product(panels.panels(), model.pixel_and_panel) + model.pixel;
  const double packing = layer.packed ? 0 : panels.pack_cycles();
  return cost::product(layer.groups, cost::product(layer.pixels(), pixel) + packing + cost::kItem);
}

}  // namespace
}  // namespace channel_gemm

constinit const Candidate kChannelGemm{"channel gemm", channel_gemm::estimate,
                                       make_algorithm<channel_gemm::ChannelGemm>};

}  // namespace tilework::conv2d
