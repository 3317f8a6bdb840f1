// Winograd's F(4, r) along one axis of the image, and a direct convolution across it. It serves
// what the two-dimensional form cannot: long kernels, strides, and stems of few channels.
//
// A stride splits the taps into phases, each a filter of stride 1 on every stride-th input. The
// phases are summed at the transform's points, as the input channels are. A phase that is one tap
// short is zero at the point at infinity, and is left out there.
#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/tile_check.h"
#include "ops/conv/cpu/transformed_tiles.h"

namespace tilework::conv2d {
namespace {

constexpr int64_t kTile = 4;
constexpr int64_t kMostLines = 128;  // in a block; a line is a tile's four outputs
constexpr int64_t kLeastLines = 4 * kTileRows;
constexpr int64_t kStagedChannels = 32;

// Cycles for one vector at one point of a transform: of inputs or outputs, and of taps.
constexpr double kLineTransform = 2.5, kFilterTransform = 1.5;

// A pair of things about rows and columns as {along, across}, or the converse.
template <class T>
std::pair<T, T> oriented(bool down, T first, T second) {
  return down ? std::pair(first, second) : std::pair(second, first);
}

// How a layer is transformed along one axis, and what that costs in cycles for one group.
struct Tiling {
  Tiling(const Layer& layer, const FilterPanels& panels, bool down)
      : down(down),
        along(down ? layer.rows : layer.columns),
        across(down ? layer.columns : layer.rows),
        phases(along.stride),
        taps(ceil_div(along.taps, phases)),
        points(taps + kTile - 1),
        full_phases(along.taps - (taps - 1) * phases),
        products((points - 1) * phases + full_phases),
        lines(ceil_div(along.output, kTile) * across.output) {
    const int64_t lanes = layer.kernels.lanes;
    const int64_t vectors = panels.panel_width() / lanes;
    const int64_t rows = even_piece(lines, kTileRows);
    const double transform = cost::beside_fmas(layer, kLineTransform);
    const double tile = cost::product(products, across.taps, (1 + cost::live_share(across)) / 2,
                                      layer.inputs, cost::tile_step(rows, vectors)) +
                        cost::product(panels.chunks(), cost::product(points, cost::kTile) +
                                                           cost::product(products, cost::kRun));
    line_and_panel = tile / cost::product(rows) + cost::product(vectors, points, transform);
    if (!layer.stores_directly(&Strides::channel))
      line_and_panel +=
          kTile * cost::move(layer, panels.panel_width(), layer.y.channel, layer.y.column);
    const double words =
        down ? cost::product(layer.inputs) : cost::product(round_up(layer.inputs, lanes));
    line = cost::product(phases, std::min(across.stride, across.taps),
                         cost::product(words, points, transform) / cost::product(lanes) +
                             kTile * cost::stage_pixel(layer, layer.inputs, layer.x.column));
    transform_panel = cost::product(layer.inputs, vectors, products, across.taps,
                                    cost::beside_fmas(layer, kFilterTransform)) +
                      panels.pack_cycles() / cost::product(panels.panels());
  }

  // Streaming a packed panel once for each of `blocks`.
  double fetch(const Layer& layer, const FilterPanels& panels, int64_t blocks) const {
    return cost::fetch(layer, cost::product(products, across.taps, layer.inputs, 4),
                       panels.panel_width(), blocks);
  }

  double cycles(const Layer& layer, const FilterPanels& panels) const {
    const int64_t line_bytes =
        saturating_product({points, phases, std::min(across.stride, across.taps), layer.inputs, 4});
    const int64_t blocks =
        ceil_div(lines, std::clamp(layer.machine.l2_bytes / line_bytes, kLeastLines, kMostLines));
    const double with_filter = cost::product(lines, line_and_panel) +
                               (layer.packed ? fetch(layer, panels, blocks) : transform_panel);
    return cost::product(panels.panels(), with_filter) + cost::product(lines, line) + cost::kItem;
  }

  bool down;  // the transform runs down the columns
  Axis along, across;
  int64_t phases, taps, points;
  int64_t full_phases;  // the first ones, which have all `taps`
  int64_t products;     // of a line, for each input channel and tap across
  int64_t lines;        // of one sample
  double line_and_panel, line, transform_panel;
};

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

std::optional<Tiling> best_tiling(const Layer& layer, const FilterPanels& panels) {
  std::optional<Tiling> best;
  for (const bool down : {true, false}) {
    const auto [along, across] = oriented(down, layer.rows, layer.columns);
    if (layer.direct || !suits(layer, along, across)) continue;
    const Tiling tiling(layer, panels, down);
    if (!best || tiling.cycles(layer, panels) < best->cycles(layer, panels)) best = tiling;
  }
  return best;
}

class Winograd1d final : public Algorithm {
 public:
  explicit Winograd1d(const Layer& layer)
      : Algorithm(layer),
        panels_(layer_, *layer_.kernels.f32),
        lists_(layer_, panels_, scratch_),
        direct_(layer_, panels_),
        tiling_(best_tiling(layer_, panels_).value()),
        kernels_((*layer_.kernels.lines)[tiling_.taps - 2]),
        slice_(std::min(layer_.inputs, kStagedChannels)),
        pitch_(layer_.inputs == slice_
                   ? slice_
                   : unaliased_pitch(round_up(layer_.inputs, layer_.kernels.lanes))),
        limit_(largest_block(in_lines(), kMostLines, 1,
                             [this](const BlockLimit& limit) {
                               return limit.pixels() <= kLeastLines ||
                                      point_pitch(in_pixels(limit.block())) * tiling_.points * 4 <=
                                          layer_.machine.l2_bytes;
                             })),
        pack_first_(tiling_.lines > 2 * limit_.pixels() || panels_.packed_words() <= 4096),
        products_pitch_(odd_lines(limit_.pixels() * panels_.panel_width())),
        table_offset_(saturating_product({transformed(panels_.packed_words()), 4})),
        plain_offset_(table_offset_ + lists_.table_bytes()),
        grid_(in_lines(), {.limit = limit_,
                           .column_unit = 1,
                           .groups = layer_.groups,
                           .channels = layer_.outputs,
                           .channel_unit = panels_.panel_width(),
                           .most_channels = layer_.outputs,
                           .cycles_for_both = tiling_.line_and_panel,
                           .cycles_for_pixel = tiling_.line,
                           .cycles_for_channel_unit = layer_.packed || pack_first_
                                                          ? tiling_.fetch(layer_, panels_, 1) / 2
                                                          : tiling_.transform_panel}) {
    const Block largest = in_pixels(limit_.block());
    const int64_t width = panels_.panel_width();
    direct_.reserve(scratch_, tile(), width);
    // The transform reads whole vectors.
    window_ =
        scratch_.reserve<float>({Window(layer_, largest).pixels() + layer_.kernels.lanes, slice_});
    inputs_ = scratch_.reserve<float>({tiling_.points + 1, point_pitch(largest)});
    tiles_ = scratch_.reserve<ListedTile>({TileList::capacity(limit_.pixels())});
    if (!layer_.packed || panels_.is_narrow())
      taps_ = scratch_.reserve<float>({panels_.part_words()});
    if (!layer_.packed) part_ = scratch_.reserve<float>({transformed(panels_.part_words())});
    products_ = scratch_.reserve<float>({tiling_.points, products_pitch_});
    input_sizes_ = scratch_.reserve<float>({limit_.pixels()});
    sums_ = scratch_.reserve<float>({largest.pixels(), width});
    set_schedule({.name = kWinograd1d.name,
                  .items = grid_.items(),
                  .threads = grid_.threads(),
                  .packing = text(form(), ", ", panels_.form()),
                  .packed_bytes = plain_offset_ + (layer_.packed ? panels_.packed_bytes() : 0),
                  .pack_items = panels_.parts(),
                  .pack_first = pack_first_});
  }

 private:
  std::string describe_tiling() const override {
    const int64_t width = panels_.panel_width();
    return text(form(), ", ", kTileRows, "x", width, " tiles, ", grid_.describe("lines"));
  }

  std::string form() const {
    return text("F(4, ", tiling_.taps, tiling_.down ? ") down" : ") across", " in ", tiling_.phases,
                tiling_.phases > 1 ? " phases" : " phase");
  }

  BlockLimit tile() const { return tiling_.down ? BlockLimit{kTile, 1} : BlockLimit{1, kTile}; }

  // The grid counts lines where other algorithms' count pixels.
  Layer in_lines() const {
    Layer layer = layer_;
    (tiling_.down ? layer.rows : layer.columns).output = ceil_div(tiling_.along.output, kTile);
    return layer;
  }

  Block in_pixels(Block block) const {
    Range& along = tiling_.down ? block.rows : block.columns;
    along = Range{along.begin * kTile, along.end * kTile}.clipped(tiling_.along.output);
    return block;
  }

  // Transformed inputs are [point][tile][phase][position across][input channel].
  int64_t phase_pitch(const Block& block) const {
    const WindowAxis across(tiling_.across, tiling_.down ? block.columns : block.rows);
    return saturating_product({across.size(), pitch_}) + layer_.kernels.lanes;
  }
  int64_t point_pitch(const Block& block) const {
    const int64_t tiles = ceil_div((tiling_.down ? block.rows : block.columns).size(), kTile);
    return odd_lines(saturating_product({tiles, tiling_.phases, phase_pitch(block)}));
  }

  // A transformed filter has the parts of a plain one, each [point][phase][tap across][word][lane].
  // The table of its largest weights follows, and a packed filter ends with the plain parts.
  int64_t transformed(int64_t plain_words) const {
    return saturating_product({plain_words / tiling_.along.taps, tiling_.products});
  }

  int64_t taps_of(int64_t phase) const {
    return tiling_.taps - (phase < tiling_.full_phases ? 0 : 1);
  }

  void transform_part(const float* taps, const FilterPanels::Part& part, float* out) const {
    const int64_t words = part.words.size() * panels_.width_of(part.channels);
    const auto [along, across] = oriented(tiling_.down, layer_.columns.taps * words, words);
    const int64_t pitch = tiling_.phases * tiling_.across.taps * words;
    for (int64_t phase = 0; phase < tiling_.phases; ++phase) {
      for (int64_t tap = 0; tap < tiling_.across.taps; ++tap, out += words) {
        kernels_.filter(taps + phase * along + tap * across, tiling_.phases * along, taps_of(phase),
                        words, out, pitch);
      }
    }
  }

  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* scratch) const override {
    const FilterPanels::Part part = panels_.part(item);
    const float* const taps =
        layer_.packed ? panels_.keep(filter, part, packed + plain_offset_, taps_.in(scratch))
                      : panels_.fetch({.filter = filter}, part, taps_.in(scratch));
    lists_.tabulate(item, taps, packed + table_offset_);
    transform_part(taps, part,
                   reinterpret_cast<float*>(packed) + transformed(panels_.offset(part)));
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    panels_.unpack(packed + plain_offset_, panels_.part(item), filter);
  }

  void transform_inputs(const Operands& operands, const Block& block, int64_t group,
                        std::byte* scratch) const {
    const Window window(layer_, block);
    const int64_t outputs = (tiling_.down ? block.rows : block.columns).size();
    const int64_t positions = (tiling_.down ? window.columns : window.rows).size();
    const auto [along, across] = oriented(tiling_.down, window.columns.size() * slice_, slice_);
    const bool one_run = across == pitch_ && pitch_ == layer_.inputs;
    const int64_t pitch = phase_pitch(block);
    zero_padding(layer_, window, window_.in(scratch), slice_);
    for (int64_t channel = 0; channel < layer_.inputs; channel += slice_) {
      const int64_t count = std::min(slice_, layer_.inputs - channel);
      const int64_t offset = layer_.x.offset(block.sample, group * layer_.inputs + channel, 0, 0);
      stage_window(layer_, window,
                   {operands.x + offset, count, layer_.kernels.f32, window_.in(scratch), slice_});
      LineInput in{.step = tiling_.phases * along,
                   .words = one_run ? positions * count : count,
                   .runs = one_run ? 1 : positions,
                   .x_run_pitch = across,
                   .transformed = inputs_.in(scratch) + channel,
                   .run_pitch = pitch_,
                   .point_pitch = point_pitch(block)};
      for (int64_t first = 0; first < outputs; first += kTile) {
        for (int64_t phase = 0; phase < tiling_.phases; ++phase, in.transformed += pitch) {
          in.x = window_.in(scratch) + (first * tiling_.phases + phase) * along;
          in.live = std::min(kTile, outputs - first) + taps_of(phase) - 1;
          kernels_.input(in);
        }
      }
    }
  }

  void measure_inputs(const Block& block, std::byte* scratch) const {
    const auto [along, across] = oriented(tiling_.down, block.rows, block.columns);
    const WindowAxis window(tiling_.across, across);
    const bool one_run = window.tap_step * pitch_ == layer_.inputs;
    const int64_t pitch = phase_pitch(block);
    LineSizes in{.values = inputs_.in(scratch) + tiling_.points * point_pitch(block),
                 .words = layer_.inputs * (one_run ? tiling_.across.taps : 1),
                 .runs = one_run ? 1 : tiling_.across.taps,
                 .run_pitch = window.tap_step * pitch_,
                 .phases = tiling_.phases,
                 .phase_pitch = pitch,
                 .lines = across.size(),
                 .line_pitch = window.output_step * pitch_,
                 .sizes = input_sizes_.in(scratch)};
    for (int64_t first = 0; first < along.size(); first += kTile, in.sizes += in.lines) {
      layer_.kernels.sizes->measure_lines(in);
      in.values += tiling_.phases * pitch;
    }
  }

  // Products are [point][tile][output across][lane].
  void multiply(const Operands& operands, const TileList& tiles, int64_t inputs_pitch,
                const FilterPanels::Part& part, const gemm::Upcoming& next_part,
                std::byte* scratch) const {
    const float* filter = part_.in(scratch);
    if (operands.packed != nullptr) {
      filter = reinterpret_cast<const float*>(operands.packed) + transformed(panels_.offset(part));
    } else {
      panels_.pack(operands.filter, part, taps_.in(scratch));
      lists_.include(part, taps_.in(scratch), scratch);
      transform_part(taps_.in(scratch), part, part_.in(scratch));
    }
    const int64_t width = panels_.width_of(part.channels);
    for (int64_t point = 0; point < tiling_.points; ++point) {
      const int64_t phases = point + 1 < tiling_.points ? tiling_.phases : tiling_.full_phases;
      const int64_t words = phases * tiling_.across.taps * part.words.size() * width;
      const gemm::Upcoming next = operands.packed != nullptr
                                      ? gemm::Upcoming{filter + words, words * 4}
                                      : next_part.part(tiling_.points, point);
      float* const products = products_.in(scratch) + point * products_pitch_;
      tiles.multiply(panels_.kernel(),
                     inputs_.in(scratch) + point * inputs_pitch + part.words.begin, phases,
                     part.words.size(), {filter, width, next},
                     {.data = products,
                      .pitch = width,
                      .partial = part.words.begin > 0 ? products : nullptr,
                      .partial_pitch = width});
      filter += words;
    }
  }

  bool transform_outputs(const Block& whole, const Block& part, int64_t width,
                         const PanelEpilogue& lists, const TileTarget& target,
                         std::byte* scratch) const {
    const auto [all_along, all_across] = oriented(tiling_.down, whole.rows, whole.columns);
    const auto [along, across] = oriented(tiling_.down, part.rows, part.columns);
    const auto [step, run_pitch] = oriented(tiling_.down, target.row_pitch, target.column_pitch);
    for (int64_t first = along.begin; first < along.end; first += kTile) {
      const int64_t line =
          (first - all_along.begin) / kTile * all_across.size() + across.begin - all_across.begin;
      const auto [top, left] = oriented(tiling_.down, first, across.begin);
      const bool stands = kernels_.output({.products = products_.in(scratch) + line * width,
                                           .point_pitch = products_pitch_,
                                           .width = width,
                                           .runs = across.size(),
                                           .panel = lists,
                                           .input_sizes = input_sizes_.in(scratch) + line,
                                           .down = tiling_.down,
                                           .top = top,
                                           .left = left,
                                           .activation = target.activation,
                                           .y = target.data + (first - along.begin) * step,
                                           .step = step,
                                           .run_pitch = run_pitch,
                                           .outputs = std::min(kTile, along.end - first)});
      if (!stands) return false;
    }
    return true;
  }

  void compute(const Operands& operands, int64_t index, std::byte* scratch) const override {
    const Grid::Item item = grid_.item(index);
    const Block block = in_pixels(item.block);
    if (!still_holds({item.group, block.sample, block.rows.begin, block.columns.begin}, scratch)) {
      transform_inputs(operands, block, item.group, scratch);
      measure_inputs(block, scratch);
    }

    // To the tiles, the phases are the taps of an axis without padding.
    const auto [along, across] = oriented(tiling_.down, item.block.rows, item.block.columns);
    const Axis phases{.input = along.size() + tiling_.phases,
                      .output = along.size(),
                      .taps = tiling_.phases,
                      .stride = 1,
                      .dilation = 1,
                      .pad = 0};
    const WindowAxis window(tiling_.across, across);
    const int64_t pitch = phase_pitch(block);
    const TileList tiles(
        phases, tiling_.across, {0, {0, along.size()}, across},
        {tiling_.phases * pitch, window.output_step * pitch_, pitch, window.tap_step * pitch_},
        tiles_.in(scratch));

    Operands plain = operands;
    plain.packed = layer_.packed ? operands.packed + plain_offset_ : nullptr;
    const std::byte* const table =
        operands.packed != nullptr ? operands.packed + table_offset_ : nullptr;
    const auto part_at = [&](int64_t channel, int64_t chunk) {
      return FilterPanels::Part{
          item.group,
          {channel, std::min(channel + panels_.panel_width(), item.channels.end)},
          piece(layer_.inputs, panels_.chunk_words(), chunk)};
    };
    const int64_t inputs_pitch = point_pitch(block);
    for (int64_t first = item.channels.begin; first < item.channels.end;
         first += panels_.panel_width()) {
      const Range channels = part_at(first, 0).channels;
      lists_.begin(table, item.group, channels, scratch);
      for (int64_t chunk = 0; chunk < panels_.chunks(); ++chunk) {
        gemm::Upcoming next;
        if (chunk + 1 < panels_.chunks()) {
          next = panels_.upcoming(plain, part_at(first, chunk + 1));
        } else if (channels.end < item.channels.end) {
          next = panels_.upcoming(plain, part_at(channels.end, 0));
        }
        multiply(operands, tiles, inputs_pitch, part_at(first, chunk), next, scratch);
      }
      const Grid::Item panel{block, item.group, channels};
      PanelEpilogue lists = lists_.finish(operands, item.group, channels, scratch);
      const OwnScale probe(layer_, panels_, plain, panel, lists);
      lists.probe = &probe;
      finish_tiles(layer_, plain, panel, tile(), direct_, sums_.in(scratch), scratch,
                   [&](const Block& part, const TileTarget& target) {
                     return transform_outputs(block, part, panels_.width_of(channels), lists,
                                              target, scratch);
                   });
    }
  }

  FilterPanels panels_;
  PanelLists lists_;
  ChannelTiles direct_;
  Tiling tiling_;
  LineKernels kernels_;
  int64_t slice_, pitch_;  // of a staged pixel and of a transformed one
  BlockLimit limit_;
  bool pack_first_;
  int64_t products_pitch_;
  int64_t table_offset_, plain_offset_;  // in a packed filter, in bytes
  Grid grid_;
  Slot<float> window_, inputs_, input_sizes_, taps_, part_, products_, sums_;
  Slot<ListedTile> tiles_;
};

std::optional<double> estimate(const Layer& layer) {
  const FilterPanels panels(layer, *layer.kernels.f32);
  const std::optional<Tiling> tiling = best_tiling(layer, panels);
  if (!tiling) return std::nullopt;
  return cost::product(layer.groups, tiling->cycles(layer, panels));
}

}  // namespace

constinit const Candidate kWinograd1d{"1d winograd", estimate, make_algorithm<Winograd1d>};

}  // namespace tilework::conv2d
