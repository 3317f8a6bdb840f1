// Winograd's F(4, r) along one axis of the image, and a direct convolution across it. It serves
// what the two-dimensional form cannot: long kernels, strides, and stems of few channels.
//
// A stride splits the taps into phases, each a filter of stride 1 on every stride-th input. The
// phases are summed at the transform's points, as the input channels are. A phase that is one tap
// short is zero at the point at infinity, and is left out there.
#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/winograd/line_tiling.h"
#include "ops/conv/cpu/winograd/packed_filter.h"
#include "ops/conv/cpu/winograd/transformed_tiles.h"

namespace tilework::conv2d {
namespace winograd_1d {
namespace {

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
        pack_first_(tiling_.lines > 2 * tiling_.limit.pixels() || panels_.packed_words() <= 4096),
        products_pitch_(odd_lines(tiling_.limit.pixels() * panels_.panel_width())),
        filter_(layer_, panels_, lists_,
                saturating_product({transformed(panels_.packed_words()), 4})),
        grid_(in_lines(), {.limit = tiling_.limit,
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
    const Block largest = tiling_.in_pixels(tiling_.limit.block());
    const int64_t width = panels_.panel_width();
    direct_.reserve(scratch_, tile(), width);
    // The transform reads whole vectors.
    window_ =
        scratch_.reserve<float>({Window(layer_, largest).pixels() + layer_.kernels.lanes, slice_});
    inputs_ = scratch_.reserve<float>({tiling_.points + 1, tiling_.point_pitch(largest)});
    tiles_ = scratch_.reserve<ListedTile>({TileList::capacity(tiling_.limit.pixels())});
    if (!layer_.packed || panels_.is_narrow())
      taps_ = scratch_.reserve<float>({panels_.part_words()});
    if (!layer_.packed) part_ = scratch_.reserve<float>({transformed(panels_.part_words())});
    products_ = scratch_.reserve<float>({tiling_.points, products_pitch_});
    input_sizes_ = scratch_.reserve<float>({tiling_.limit.pixels()});
    sums_ = scratch_.reserve<float>({largest.pixels(), width});
    set_schedule({.name = kWinograd1d.name,
                  .items = grid_.items(),
                  .threads = grid_.threads(),
                  .packing = text(form(), ", ", panels_.form()),
                  .packed_bytes = filter_.bytes(),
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

  // A transformed filter has the parts of a plain one, each [point][phase][tap across][word][lane].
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
    const float* const taps = filter_.pack(filter, item, packed, taps_.in(scratch));
    transform_part(taps, part,
                   reinterpret_cast<float*>(packed) + transformed(panels_.offset(part)));
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    filter_.unpack(packed, item, filter);
  }

  void transform_inputs(const Operands& operands, const Block& block, int64_t group,
                        std::byte* scratch) const {
    const Window window(layer_, block);
    const int64_t outputs = (tiling_.down ? block.rows : block.columns).size();
    const int64_t positions = (tiling_.down ? window.columns : window.rows).size();
    const auto [along, across] = oriented(tiling_.down, window.columns.size() * slice_, slice_);
    const bool one_run = across == tiling_.pitch && tiling_.pitch == layer_.inputs;
    const int64_t pitch = tiling_.phase_pitch(block);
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
                   .run_pitch = tiling_.pitch,
                   .point_pitch = tiling_.point_pitch(block)};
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
    const bool one_run = window.tap_step * tiling_.pitch == layer_.inputs;
    const int64_t pitch = tiling_.phase_pitch(block);
    LineSizes in{.values = inputs_.in(scratch) + tiling_.points * tiling_.point_pitch(block),
                 .words = layer_.inputs * (one_run ? tiling_.across.taps : 1),
                 .runs = one_run ? 1 : tiling_.across.taps,
                 .run_pitch = window.tap_step * tiling_.pitch,
                 .phases = tiling_.phases,
                 .phase_pitch = pitch,
                 .lines = across.size(),
                 .line_pitch = window.output_step * tiling_.pitch,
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
      const bool is_precise = kernels_.output({.products = products_.in(scratch) + line * width,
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
      if (!is_precise) return false;
    }
    return true;
  }

  void compute(const Operands& operands, int64_t index, std::byte* scratch) const override {
    const Grid::Item item = grid_.item(index);
    const Block block = tiling_.in_pixels(item.block);
    if (!reuses_input({item.group, block.sample, block.rows.begin, block.columns.begin}, scratch)) {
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
    const int64_t pitch = tiling_.phase_pitch(block);
    const TileList tiles(phases, tiling_.across, {0, {0, along.size()}, across},
                         {tiling_.phases * pitch, window.output_step * tiling_.pitch, pitch,
                          window.tap_step * tiling_.pitch},
                         tiles_.in(scratch));

    const Operands plain = filter_.with_plain_filter(operands);
    const int64_t inputs_pitch = tiling_.point_pitch(block);
    for (int64_t first = item.channels.begin; first < item.channels.end;
         first += panels_.panel_width()) {
      const Range channels = panels_.part_at(item.group, first, 0).channels;
      lists_.begin(filter_.table(operands), item.group, channels, scratch);
      for (int64_t chunk = 0; chunk < panels_.chunks(); ++chunk) {
        const FilterPanels::Part part = panels_.part_at(item.group, first, chunk);
        const gemm::Upcoming next = panels_.upcoming_after(plain, part, item.channels,
                                                           FilterPanels::Order::kChunksInnermost);
        multiply(operands, tiles, inputs_pitch, part, next, scratch);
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
  int64_t slice_;  // the channels of a staged pixel
  bool pack_first_;
  int64_t products_pitch_;
  WinogradFilter filter_;
  Grid grid_;
  Slot<float> window_, inputs_, input_sizes_, taps_, part_, products_, sums_;
  Slot<ListedTile> tiles_;
};

}  // namespace
}  // namespace winograd_1d

constinit const Candidate kWinograd1d{"1d winograd", winograd_1d::estimate,
                                      make_algorithm<winograd_1d::Winograd1d>};

}  // namespace tilework::conv2d
