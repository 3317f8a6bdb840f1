// Winograd's F(4x4, 3x3): 36 multiplications for 16 outputs instead of 144, always in f32.
//
// A work item transforms a block of input tiles. Then, for one panel of output channels at a time,
// it does the 36 matrix products and transforms them back, so that nothing but the filter is larger
// than the cache. This file has the work items and the transforms of inputs and outputs.
#include <cmath>

#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/winograd/lattices.h"
#include "ops/conv/cpu/winograd/products.h"
#include "ops/conv/cpu/winograd/transformed_tiles.h"

namespace tilework::conv2d {
namespace winograd {
namespace {

constexpr int64_t kStagedChannels = 16;

class Winograd final : public Algorithm {
 public:
  explicit Winograd(const Layer& layer)
      : Algorithm(layer),
        panels_(panels_for(layer_)),
        lists_(layer_, panels_, scratch_),
        tiling_(layer_, panels_),
        tiles_(layer_.batch * tiling_.per_sample),
        in_place_(layer_.x.channel == layer_.bytes() && layer_.inputs % layer_.kernels.lanes == 0),
        lattices_(layer_, panels_, tiling_, scratch_),
        staged_(scratch_.reserve<float>(
            {in_place_ ? 0 : tiling_.block_tiles, kPoints, kStagedChannels})),
        products_(layer_, panels_, lists_, tiling_, tiles_, scratch_),
        input_sizes_(scratch_.reserve<Magnitudes>({tiling_.block_tiles})),
        sums_(
            scratch_.reserve<float>({tiling_.block_tiles, kTile * kTile, panels_.panel_width()})) {
    const bool is_stored = tiling_.mode == FilterMode::kStored;
    split_ =
        cpu::choose_split({.copies = layer_.groups,
                           .row_units = std::max<int64_t>(tiles_, 1),
                           .most_row_units = tiling_.block_tiles,
                           .column_units = panels_.panels(),
                           .most_column_units = panels_.panels(),
                           .cycles_for_both = tiling_.tile_and_panel,
                           .cycles_for_row_unit = tiling_.tile,
                           .cycles_for_column_unit = tiling_.transform_panel / (is_stored ? 2 : 1)},
                          layer_.machine.threads);
    set_schedule(
        {.name = kWinogradGemm.name,
         .items = tiles_ > 0 ? split_.row_blocks * layer_.groups * split_.column_blocks : 0,
         .threads = split_.threads,
         .packing = text(panels_.form(), is_stored ? ", transformed" : ""),
         .packed_bytes = products_.filter().bytes(),
         .pack_items = panels_.parts(),
         .pack_first = is_stored});
  }

 private:
  std::string describe_tiling() const override {
    const int64_t width = panels_.panel_width();
    return text("F(4x4, 3x3), ", kTileRows, "x", width, " tiles, blocks of ",
                ceil_div(tiles_, split_.row_blocks), " image tiles by ",
                ceil_div(panels_.panels(), split_.column_blocks) * width, " channels");
  }

  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* scratch) const override {
    products_.pack(filter, item, packed, scratch);
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    products_.filter().unpack(packed, item, filter);
  }

  void transform_inputs(const Operands& operands, const Patch& patch, int64_t group,
                        std::byte* scratch) const {
    const Layer& layer = patch.lattice->layer;
    const Run rows{layer.rows.position(patch.block.rows.begin, 0), 1, patch.tile_rows * kTile + 2};
    const Run columns{layer.columns.position(patch.block.columns.begin, 0), 1,
                      patch.tile_columns * kTile + 2};
    const int64_t lanes = layer.kernels.lanes;
    const Products::InputPitches& pitches = products_.input_pitches();
    const int64_t step = in_place_ ? layer.inputs : kStagedChannels;
    for (int64_t channel = 0; channel < layer.inputs; channel += step) {
      const int64_t count = std::min(step, layer.inputs - channel);
      const std::byte* x = operands.x + patch.lattice->x_offset +
                           layer.x.offset(patch.block.sample, group * layer.inputs + channel, 0, 0);
      WinogradInput in{.row_stride = layer.x.row,
                       .column_stride = layer.x.column,
                       .channels = count,
                       .transformed = products_.inputs(scratch) + patch.first * pitches.tile +
                                      channel / lanes * pitches.vector,
                       .point_pitch = pitches.point,
                       .vector_pitch = pitches.vector};
      if (in_place_) {
        x += layer.x.offset(0, 0, rows.start, columns.start);
      } else {
        stage_pixels(layer, rows, columns, columns.count,
                     {x, count, layer_.kernels.f32, staged_.in(scratch), step});
        x = reinterpret_cast<const std::byte*>(staged_.in(scratch));
        in.column_stride = step * 4;
        in.row_stride = columns.count * in.column_stride;
      }
      Magnitudes* size = input_sizes_.in(scratch) + patch.first;
      for (int64_t row = 0; row < patch.tile_rows * kTile; row += kTile) {
        in.rows = Run{rows.start + row, 1, kSide}.inside(layer.rows.input);
        for (int64_t column = 0; column < patch.tile_columns * kTile; column += kTile, ++size) {
          in.columns = Run{columns.start + column, 1, kSide}.inside(layer.columns.input);
          in.x = x + row * in.row_stride + column * in.column_stride;
          const Magnitudes more =
              layer.kernels.winograd->input(in_place_ ? layer.type : DataType::kF32, in);
          *size = {size->sum + more.sum, std::max(size->largest, more.largest)};
          in.transformed += pitches.tile;
        }
      }
    }
  }

  void transform_outputs(const Operands& plain, const Patch& patch, int64_t group, Range channels,
                         PanelEpilogue lists, std::byte* scratch) const {
    const Lattice& lattice = *patch.lattice;
    const Operands operands = lattice.shift(plain);
    const Grid::Item item{patch.block, group, channels};
    const OwnScale probe(lattice.layer, panels_, operands, item, lists);
    lists.probe = &probe;
    const int64_t width = panels_.width_of(channels);
    const auto transform = [&](const Block& part, const TileTarget& target) {
      WinogradOutput out{.point_pitch = products_.result_pitch(),
                         .vectors = width / layer_.kernels.lanes,
                         .panel = lists,
                         .activation = target.activation,
                         .row_pitch = target.row_pitch,
                         .column_pitch = target.column_pitch};
      for (int64_t row = part.rows.begin; row < part.rows.end; row += kTile) {
        int64_t tile = patch.first + (row - patch.block.rows.begin) / kTile * patch.tile_columns +
                       (part.columns.begin - patch.block.columns.begin) / kTile;
        out.products = products_.results(scratch) + tile * width;
        out.y = target.data + (row - part.rows.begin) * target.row_pitch;
        out.rows = std::min(kTile, part.rows.end - row);
        out.top = row;
        for (out.left = part.columns.begin; out.left < part.columns.end; out.left += kTile) {
          out.columns = std::min(kTile, part.columns.end - out.left);
          out.input_size = input_sizes_.in(scratch)[tile++].size(root_of_inputs_);
          if (!layer_.kernels.winograd->output(out)) return false;
          out.products += width;
          out.y += kTile * target.column_pitch;
        }
      }
      return true;
    };
    if (patch.block.pixels() == 0) return;
    finish_tiles(lattice.layer, operands, item, {kTile, kTile}, lattice.direct, sums_.in(scratch),
                 scratch, transform);
  }

  // Items are numbered [block of tiles][group][block of panels].
  void compute(const Operands& operands, int64_t item, std::byte* scratch) const override {
    const int64_t width = panels_.panel_width();
    const Range item_channels =
        share_in_units(layer_.outputs, width, split_.column_blocks, item % split_.column_blocks);
    item /= split_.column_blocks;
    const int64_t group = item % layer_.groups;
    const Range tiles = share(tiles_, split_.row_blocks, item / layer_.groups);
    const Operands plain = products_.filter().with_plain_filter(operands);

    if (!reuses_input({group, tiles.begin}, scratch)) {
      std::fill_n(input_sizes_.in(scratch), tiles.size(), Magnitudes{});
      lattices_.for_each_patch(
          tiles, [&](const Patch& patch) { transform_inputs(operands, patch, group, scratch); });
    }
    for (int64_t first = item_channels.begin; first < item_channels.end; first += width) {
      const Range channels{first, std::min(first + width, item_channels.end)};
      lists_.begin(products_.filter().table(operands), group, channels, scratch);
      products_.multiply(operands, {tiles.size(), group, channels, item_channels}, scratch);
      const PanelEpilogue lists = lists_.finish(operands, group, channels, scratch);
      lattices_.for_each_patch(tiles, [&](const Patch& patch) {
        transform_outputs(plain, patch, group, channels, lists, scratch);
      });
    }
  }

  FilterPanels panels_;
  PanelLists lists_;
  Tiling tiling_;
  int64_t tiles_;
  bool in_place_;  // the input transform reads x as it lies
  Lattices lattices_;
  Slot<float> staged_;
  Products products_;
  Slot<Magnitudes> input_sizes_;
  Slot<float> sums_;
  cpu::Split split_;
  float root_of_inputs_ = std::sqrt(static_cast<float>(layer_.inputs));
};

}  // namespace
}  // namespace winograd

constinit const Candidate kWinogradGemm{"winograd", winograd::estimate,
                                        make_algorithm<winograd::Winograd>};

}  // namespace tilework::conv2d
