// Winograd's F(4x4, 3x3): 36 multiplications for 16 outputs instead of 144, always in f32.
//
// A work item transforms a block of input tiles into [point][tile][input channel]. Then, for one
// panel of output channels at a time, it does 36 matrix products and transforms them back, so that
// nothing but the filter is larger than the cache. Where few tiles share the filter, its transform
// is redone in cache, which is cheaper than reading one that is four times the size.
#include <cmath>
#include <deque>

#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/tile_check.h"
#include "ops/conv/cpu/transformed_tiles.h"

namespace tilework::conv2d {
namespace {

constexpr int64_t kTile = 4;
constexpr int64_t kSide = 6;
constexpr int64_t kPoints = kSide * kSide;
constexpr int64_t kMostTiles = 11 * kTileRows;
constexpr int64_t kStagedChannels = 16;
constexpr int64_t kChunk = 56;  // not a power of two, at which a chunk's nine taps share cache sets

constexpr int64_t kNewInputs = kTile * kSide;  // pixels staged for each tile of a row

// A dilated layer is several plain ones, on the lattices of every dilation-th pixel.
struct Lattice {
  Lattice(const Layer& whole, const FilterPanels& panels, int64_t row_phase, int64_t column_phase)
      : layer(thinned(whole, row_phase, column_phase)),
        x_offset(whole.x.offset(0, 0, first_input(whole.rows, row_phase),
                                first_input(whole.columns, column_phase))),
        y_offset(whole.y.offset(0, 0, row_phase, column_phase)),
        residual_offset(whole.residual.offset(0, 0, row_phase, column_phase)),
        direct(layer, panels) {}

  static int64_t first_input(const Axis& axis, int64_t phase) {
    const int64_t start = phase - axis.pad;
    return start - floor_div(start, axis.dilation) * axis.dilation;
  }

  static Layer thinned(Layer layer, int64_t row_phase, int64_t column_phase) {
    const auto thin = [&layer](Axis& axis, int64_t phase, int64_t Strides::* stride) {
      const int64_t step = axis.dilation;
      const int64_t first = first_input(axis, phase);
      axis = {.input = ceil_div(axis.input - first, step),
              .output = ceil_div(axis.output - phase, step),
              .taps = 3,
              .stride = 1,
              .dilation = 1,
              .pad = (first - phase + axis.pad) / step};
      for (Strides* strides : {&layer.x, &layer.y, &layer.residual}) strides->*stride *= step;
    };
    thin(layer.rows, row_phase, &Strides::row);
    thin(layer.columns, column_phase, &Strides::column);
    return layer;
  }

  Operands shift(Operands operands) const {
    operands.x += x_offset;
    operands.y += y_offset;
    if (layer.has_residual) operands.residual += residual_offset;
    return operands;
  }

  Layer layer;
  int64_t x_offset, y_offset, residual_offset;
  ChannelTiles direct;
};

// How a layer is tiled, and what that costs in cycles for one group.
struct Tiling {
  Tiling(const Layer& layer, const FilterPanels& panels)
      : rows(ceil_div(layer.rows.output, kTile * layer.rows.dilation)),
        columns(ceil_div(layer.columns.output, kTile * layer.columns.dilation)),
        per_sample(rows * columns * layer.rows.dilation * layer.columns.dilation),
        tile_pitch(unaliased_pitch(round_up(layer.inputs, layer.kernels.lanes))) {
    const int64_t transformed_bytes = saturating_product({panels.packed_words(), 16});
    // A network's filters come from memory, and so need more tiles to repay a transform's size.
    if (!layer.packed) {
      stores_transform = per_sample > kMostTiles;
    } else if (layer.in_network) {
      stores_transform = per_sample >= 4 * kTileRows;
    } else {
      stores_transform = per_sample >= 2 * kTileRows || transformed_bytes <= layer.machine.l2_bytes;
    }
    // Every block reads the whole filter, so a block may outgrow L2 as far as the filter does.
    const int64_t room =
        std::max(layer.machine.l2_bytes,
                 std::min(transformed_bytes,
                          layer.machine.l3_bytes / std::max(6, 2 * layer.machine.threads)));
    const int64_t fitting = room / (kPoints * tile_pitch * 4);
    most = std::clamp(fitting / kTileRows * kTileRows, 4 * kTileRows, kMostTiles);

    const int64_t lanes = layer.kernels.lanes;
    const int64_t vectors = panels.panel_width() / lanes;
    const int64_t tile_rows = even_piece(per_sample, kTileRows);
    const double product = cost::product(layer.inputs, cost::tile_step(tile_rows, vectors)) +
                           cost::product(stores_transform ? 1 : panels.chunks(), cost::kTile);
    tile_and_panel = kPoints * product / cost::product(tile_rows) +
                     cost::beside_fmas(layer, cost::product(vectors, cost::kOutputTransform));
    if (!layer.stores_directly(&Strides::channel)) {
      tile_and_panel += kTile * kTile *
                        cost::move(layer, panels.panel_width(), layer.y.channel,
                                   layer.y.column * layer.columns.dilation);
    }
    tile = cost::beside_fmas(layer,
                             cost::product(ceil_div(layer.inputs, lanes), cost::kInputTransform));
    if (layer.x.channel != layer.bytes()) {
      tile += kNewInputs * cost::move(layer, layer.inputs, layer.x.channel,
                                      layer.x.column * layer.columns.dilation);
    }
    fuses_transform = !stores_transform && per_sample <= FourTiles::kCount &&
                      layer.kernels.winograd->multiply_four != nullptr;
    // Unless it stays in registers, a chunk's transform is larger than L1.
    const double transform =
        cost::kFilterTransform + (stores_transform || fuses_transform
                                      ? 0
                                      : cost::product(kPoints, lanes, cost::kWordFromL2));
    transform_panel = cost::beside_fmas(layer, cost::product(layer.inputs, vectors, transform)) +
                      (layer.packed ? 0 : panels.pack_cycles() / cost::product(panels.panels()));
  }

  int64_t rows, columns;  // of tiles in a lattice
  int64_t per_sample;
  int64_t tile_pitch;  // of a transformed input tile
  int64_t most;        // tiles in a block
  bool stores_transform;
  bool fuses_transform;  // with the products, if the whole batch has at most four tiles
  double tile_and_panel, tile, transform_panel;
};

class Winograd final : public Algorithm {
 public:
  explicit Winograd(const Layer& layer)
      : Algorithm(layer),
        panels_(layer_, *layer_.kernels.f32, kChunk),
        lists_(layer_, panels_, scratch_),
        tiling_(layer_, panels_),
        tiles_(layer_.batch * tiling_.per_sample),
        in_place_(layer_.x.channel == layer_.bytes() && layer_.inputs % layer_.kernels.lanes == 0),
        is_fused_(tiling_.fuses_transform && tiles_ <= FourTiles::kCount),
        inputs_pitch_(odd_lines(tiling_.most * tiling_.tile_pitch)),
        products_pitch_(odd_lines(tiling_.most * panels_.panel_width())),
        table_offset_(tiling_.stores_transform ? saturating_product({panels_.packed_words(), 16})
                                               : 0),
        plain_offset_(table_offset_ + lists_.table_bytes()),
        split_(cpu::choose_split({.copies = layer_.groups,
                                  .row_units = std::max<int64_t>(tiles_, 1),
                                  .most_row_units = tiling_.most,
                                  .column_units = panels_.panels(),
                                  .most_column_units = panels_.panels(),
                                  .cycles_for_both = tiling_.tile_and_panel,
                                  .cycles_for_row_unit = tiling_.tile,
                                  .cycles_for_column_unit =
                                      tiling_.transform_panel / (tiling_.stores_transform ? 2 : 1)},
                                 layer_.machine.threads)) {
    for (int64_t row = 0; row < layer_.rows.dilation; ++row) {
      for (int64_t column = 0; column < layer_.columns.dilation; ++column) {
        lattices_.emplace_back(layer_, panels_, row, column)
            .direct.reserve(scratch_, {kTile, kTile}, panels_.panel_width());
      }
    }
    const int64_t width = panels_.panel_width();
    if (!in_place_) staged_ = scratch_.reserve<float>({tiling_.most, kPoints, kStagedChannels});
    inputs_ = scratch_.reserve<float>({kPoints, inputs_pitch_});
    taps_ = scratch_.reserve<float>({panels_.part_words()});
    filter_row_ = scratch_.reserve<float>({kSide, odd_lines(panels_.chunk_words() * width)});
    products_ = scratch_.reserve<float>({kPoints, products_pitch_});
    input_sizes_ = scratch_.reserve<Magnitudes>({tiling_.most});
    sums_ = scratch_.reserve<float>({tiling_.most, kTile * kTile, width});
    set_schedule(
        {.name = kWinogradGemm.name,
         .items = tiles_ > 0 ? split_.row_blocks * layer_.groups * split_.column_blocks : 0,
         .threads = split_.threads,
         .packing = text(panels_.form(), tiling_.stores_transform ? ", transformed" : ""),
         .packed_bytes = plain_offset_ + (layer_.packed ? panels_.packed_bytes() : 0),
         .pack_items = panels_.parts(),
         .pack_first = tiling_.stores_transform});
  }

 private:
  std::string describe_tiling() const override {
    const int64_t width = panels_.panel_width();
    return text("F(4x4, 3x3), ", kTileRows, "x", width, " tiles, blocks of ",
                ceil_div(tiles_, split_.row_blocks), " image tiles by ",
                ceil_div(panels_.panels(), split_.column_blocks) * width, " channels");
  }

  // A rectangle of tiles in one lattice of one sample.
  struct Patch {
    const Lattice* lattice;
    Block block;    // its outputs
    int64_t first;  // its first tile, within the work item
    int64_t tile_rows, tile_columns;
  };

  // Tiles are numbered [sample][lattice][row][column].
  template <class Body>
  void for_each_patch(Range tiles, const Body& body) const {
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t column = tile % tiling_.columns;
      const int64_t row = tile / tiling_.columns % tiling_.rows;
      const int64_t image = tile / tiling_.columns / tiling_.rows;
      const Lattice& lattice = lattices_[image % std::ssize(lattices_)];
      const int64_t columns = std::min(tiling_.columns - column, tiles.end - tile);
      const int64_t rows = columns < tiling_.columns
                               ? 1
                               : std::min(tiling_.rows - row, (tiles.end - tile) / columns);
      const Block block{
          image / std::ssize(lattices_),
          Range{row * kTile, (row + rows) * kTile}.clipped(lattice.layer.rows.output),
          Range{column * kTile, (column + columns) * kTile}.clipped(lattice.layer.columns.output)};
      body(Patch{&lattice, block, tile - tiles.begin, rows, columns});
      tile += rows * columns;
    }
  }

  // A packed filter is [group][panel][point][input channel][output channel] if the transform is
  // stored, then the table of its largest weights, and then the plain panels if the caller's filter
  // will not be at hand.
  int64_t transformed_offset(int64_t group, Range channels) const {
    return 4 * panels_.offset({group, channels, {}});
  }

  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* scratch) const override {
    const FilterPanels::Part part = panels_.part(item);
    const float* const taps =
        layer_.packed ? panels_.keep(filter, part, packed + plain_offset_, taps_.in(scratch))
                      : panels_.fetch({.filter = filter}, part, taps_.in(scratch));
    lists_.tabulate(item, taps, packed + table_offset_);
    if (!tiling_.stores_transform) return;
    const int64_t width = panels_.width_of(part.channels);
    const int64_t pitch = layer_.inputs * width;
    float* const out = reinterpret_cast<float*>(packed) +
                       transformed_offset(part.group, part.channels) + part.words.begin * width;
    for (int row = 0; row < kSide; ++row) {
      layer_.kernels.winograd->filter(taps, part.words.size() * width, row,
                                      out + row * kSide * pitch, pitch);
    }
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    panels_.unpack(packed + plain_offset_, panels_.part(item), filter);
  }

  void transform_inputs(const Operands& operands, const Patch& patch, int64_t group,
                        std::byte* scratch) const {
    const Layer& layer = patch.lattice->layer;
    const Run rows{layer.rows.position(patch.block.rows.begin, 0), 1, patch.tile_rows * kTile + 2};
    const Run columns{layer.columns.position(patch.block.columns.begin, 0), 1,
                      patch.tile_columns * kTile + 2};
    const int64_t lanes = layer.kernels.lanes;
    const int64_t tile_pitch = is_fused_ ? lanes : tiling_.tile_pitch;
    const int64_t point_pitch = is_fused_ ? FourTiles::kCount * lanes : inputs_pitch_;
    const int64_t vector_pitch = is_fused_ ? kPoints * point_pitch : lanes;
    const int64_t step = in_place_ ? layer.inputs : kStagedChannels;
    for (int64_t channel = 0; channel < layer.inputs; channel += step) {
      const int64_t count = std::min(step, layer.inputs - channel);
      const std::byte* x = operands.x + patch.lattice->x_offset +
                           layer.x.offset(patch.block.sample, group * layer.inputs + channel, 0, 0);
      WinogradInput in{.row_stride = layer.x.row,
                       .column_stride = layer.x.column,
                       .channels = count,
                       .transformed = inputs_.in(scratch) + patch.first * tile_pitch +
                                      channel / lanes * vector_pitch,
                       .point_pitch = point_pitch,
                       .vector_pitch = vector_pitch};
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
          in.transformed += tile_pitch;
        }
      }
    }
  }

  // The products of some points, for one panel and a range of input channels.
  void multiply(Range points, int64_t tiles, Range words, const gemm::Panel& panel,
                int64_t panel_step, std::byte* scratch) const {
    float* const products = products_.in(scratch) + points.begin * products_pitch_;
    multiply_series(panels_.kernel(),
                    inputs_.in(scratch) + points.begin * inputs_pitch_ + words.begin,
                    tiling_.tile_pitch, tiles, words.size(), panel,
                    {.data = products,
                     .pitch = panel.width,
                     .partial = words.begin > 0 ? products : nullptr,
                     .partial_pitch = panel.width},
                    {points.size(), inputs_pitch_, panel_step, products_pitch_});
  }

  void multiply_panel(const Operands& operands, const Operands& plain, int64_t tiles, int64_t group,
                      Range channels, bool is_last, std::byte* scratch) const {
    const int64_t width = panels_.width_of(channels);
    if (tiling_.stores_transform) {
      const float* filter =
          reinterpret_cast<const float*>(operands.packed) + transformed_offset(group, channels);
      const int64_t step = layer_.inputs * width;
      // Short products go through all the points tile by tile, and so fetch a whole panel ahead.
      const bool is_short = gemm::runs_tile_by_tile(tiles, layer_.inputs);
      return multiply(
          {0, kPoints}, tiles, {0, layer_.inputs},
          {filter, width, {filter + (is_short ? kPoints : 1) * step, kPoints * step * 4}}, step,
          scratch);
    }
    float* const transformed = filter_row_.in(scratch);
    for (int64_t chunk = 0; chunk < panels_.chunks(); ++chunk) {
      const Range words = piece(layer_.inputs, panels_.chunk_words(), chunk);
      const float* taps = panels_.fetch(plain, {group, channels, words}, taps_.in(scratch));
      if (!layer_.packed) lists_.include({group, channels, words}, taps, scratch);
      gemm::Upcoming next;
      if (words.end < layer_.inputs) {
        next = panels_.upcoming(
            plain, {group, channels, piece(layer_.inputs, panels_.chunk_words(), chunk + 1)});
      } else if (!is_last) {
        next =
            panels_.upcoming(plain, {group,
                                     {channels.end, std::min(channels.end + width, layer_.outputs)},
                                     piece(layer_.inputs, panels_.chunk_words(), 0)});
      }
      if (is_fused_) {
        layer_.kernels.winograd->multiply_four(
            {inputs_.in(scratch), words, taps, width, products_.in(scratch), products_pitch_,
             gemm::Prefetcher(next, 6 * width / layer_.kernels.lanes * words.size() * gemm::kUnroll,
                              2 * kCacheLine, taps)
                 .take(0)});
        continue;
      }
      const int64_t size = words.size() * width;
      const int64_t pitch = odd_lines(size);
      for (int64_t row = 0; row < kSide; ++row) {
        layer_.kernels.winograd->filter(taps, size, row, transformed, pitch);
        multiply({row * kSide, (row + 1) * kSide}, tiles, words,
                 {transformed, width, next.part(kSide, row)}, pitch, scratch);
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
      WinogradOutput out{.point_pitch = products_pitch_,
                         .vectors = width / layer_.kernels.lanes,
                         .panel = lists,
                         .activation = target.activation,
                         .row_pitch = target.row_pitch,
                         .column_pitch = target.column_pitch};
      for (int64_t row = part.rows.begin; row < part.rows.end; row += kTile) {
        int64_t tile = patch.first + (row - patch.block.rows.begin) / kTile * patch.tile_columns +
                       (part.columns.begin - patch.block.columns.begin) / kTile;
        out.products = products_.in(scratch) + tile * width;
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

  void compute(const Operands& operands, int64_t item, std::byte* scratch) const override {
    const Range panels = share(panels_.panels(), split_.column_blocks, item % split_.column_blocks);
    item /= split_.column_blocks;
    const int64_t group = item % layer_.groups;
    const Range tiles = share(tiles_, split_.row_blocks, item / layer_.groups);
    Operands plain = operands;
    plain.packed = layer_.packed ? operands.packed + plain_offset_ : nullptr;
    const std::byte* const table =
        operands.packed != nullptr ? operands.packed + table_offset_ : nullptr;

    if (!still_holds({group, tiles.begin}, scratch)) {
      std::fill_n(input_sizes_.in(scratch), tiles.size(), Magnitudes{});
      for_each_patch(
          tiles, [&](const Patch& patch) { transform_inputs(operands, patch, group, scratch); });
    }
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Range channels = piece(layer_.outputs, panels_.panel_width(), panel);
      lists_.begin(table, group, channels, scratch);
      multiply_panel(operands, plain, tiles.size(), group, channels, panel + 1 == panels.end,
                     scratch);
      const PanelEpilogue lists = lists_.finish(operands, group, channels, scratch);
      for_each_patch(tiles, [&](const Patch& patch) {
        transform_outputs(plain, patch, group, channels, lists, scratch);
      });
    }
  }

  FilterPanels panels_;
  PanelLists lists_;
  Tiling tiling_;
  int64_t tiles_;
  bool in_place_, is_fused_;
  int64_t inputs_pitch_, products_pitch_;
  int64_t table_offset_, plain_offset_;  // in a packed filter, in bytes
  cpu::Split split_;
  float root_of_inputs_ = std::sqrt(static_cast<float>(layer_.inputs));
  Slot<Magnitudes> input_sizes_;
  std::deque<Lattice> lattices_;  // they must not move
  Slot<float> staged_, inputs_, taps_, filter_row_, products_, sums_;
};

bool suits(const Axis& axis) {
  // The precision rule lets an output's error depend on inputs up to 5 pixels away, which a tile of
  // a wider dilation exceeds. It also leaves no room for error in outputs that are mostly padding.
  const int64_t overhang = axis.position(axis.output - 1, 2) - (axis.input - 1);
  return axis.taps == 3 && axis.stride == 1 && axis.dilation <= 2 &&
         axis.output >= 2 * axis.dilation && std::max(axis.pad, overhang) <= axis.dilation;
}

std::optional<double> estimate(const Layer& layer) {
  // With few input channels the transform's error is large beside the sum's own scale; with very
  // many, a block of transformed tiles is too large for the workspace.
  if (layer.direct || !suits(layer.rows) || !suits(layer.columns) || layer.inputs < 16 ||
      layer.inputs > 2048) {
    return std::nullopt;
  }
  const FilterPanels panels(layer, *layer.kernels.f32, kChunk);
  const Tiling tiling(layer, panels);
  const double tile = cost::product(panels.panels(), tiling.tile_and_panel) + tiling.tile;
  const double filter = layer.packed && tiling.stores_transform ? 0 : tiling.transform_panel;
  return cost::product(layer.groups, cost::product(tiling.per_sample, tile) +
                                         cost::product(panels.panels(), filter) + cost::kItem);
}

}  // namespace

constinit const Candidate kWinogradGemm{"winograd", estimate, make_algorithm<Winograd>};

}  // namespace tilework::conv2d
