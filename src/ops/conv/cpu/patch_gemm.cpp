// A plain GEMM over gathered patches, for bf16 layers with a few input channels, such as stems.
//
// In channels-last a row of taps is one run of elements. With a patch's rows laid end to end, the
// dot product pairs elements across taps, whatever the number of channels, and a tile has one
// reduction instead of several short ones. In f32 the gathering costs as much as that saves.
#include <cstring>

#include "cpu/copy.h"
#include "cpu/gemm/panel.h"
#include "ops/conv/cpu/algorithm.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/epilogue.h"
#include "ops/conv/cpu/grid.h"
#include "ops/conv/cpu/window.h"

namespace tilework::conv2d {
namespace patch_gemm {
namespace {

constexpr int64_t kMostInputs = 7, kLongestPatch = 512;  // elements
constexpr int64_t kMostPixels = 1024;
constexpr int64_t kStripWords = 6144;  // of the patches and sums at a time, which stay in L1
constexpr double kPackWeight = 2, kMove = 2.5;  // cycles; a move straddles two cache lines

struct Tiling {
  explicit Tiling(const Layer& layer)
      : kernel(gemm::kernel_for(layer.machine.isa, layer.type, 2)),
        run(layer.columns.taps * layer.inputs),
        words(ceil_div(layer.rows.taps * run, 2)),
        panel_width(even_piece(ceil_div(layer.outputs, kernel.lanes), kernel.widest.back()) *
                    kernel.lanes) {}

  const gemm::Kernel& kernel;
  int64_t run, words, panel_width;
};

// Cycles.
struct Model {
  Model(const Layer& layer, const Tiling& tiling) {
    const int64_t lanes = tiling.kernel.lanes, rows = std::min(layer.columns.output, kTileRows);
    const double tile =
        cost::product(tiling.words, cost::tile_step(rows, tiling.panel_width / lanes)) +
        cost::kTile;
    pixel_and_panel = tile / cost::product(rows) +
                      cost::move(layer, tiling.panel_width, layer.y.channel, layer.y.column);
    pixel = cost::product(layer.rows.taps, ceil_div(tiling.run, 2 * lanes), kMove) +
            cost::kItem / cost::product(layer.columns.output);
  }

  double pixel_and_panel, pixel;
};

class PatchGemm final : public Algorithm {
 public:
  explicit PatchGemm(const Layer& layer)
      : Algorithm(layer),
        tiling_(layer_),
        pitch_(odd_lines(tiling_.words + tiling_.kernel.lanes)),
        strip_(round_up(kStripWords / (pitch_ + tiling_.panel_width), kTileRows)),
        grid_(layer_, shape()) {
    const int64_t channels = round_up(layer_.outputs, tiling_.kernel.lanes);
    patches_ = scratch_.reserve<float>({strip_, pitch_});
    sums_ = scratch_.reserve<float>({strip_, tiling_.panel_width});
    if (layer_.has_factor) factor_ = scratch_.reserve<float>({channels});
    bias_ = scratch_.reserve<float>({channels});
    set_schedule({.name = kPatchGemm.name,
                  .items = grid_.items(),
                  .threads = grid_.threads(),
                  .packing = text("panels of ", tiling_.panel_width, " in vectors of ",
                                  tiling_.kernel.lanes, ", of patches"),
                  .packed_bytes = saturating_product({channels, tiling_.words, 4}),
                  .pack_items = ceil_div(layer_.outputs, tiling_.panel_width),
                  .pack_first = true});
  }

 private:
  std::string describe_tiling() const override {
    return text(kTileRows, "x", tiling_.panel_width, " dot-product tiles, ", grid_.describe());
  }

  Grid::Shape shape() const {
    const Model model(layer_, tiling_);
    return {.limit = largest_block(image_of(layer_), kMostPixels, kTileRows,
                                   [](const BlockLimit&) { return true; }),
            .column_unit = kTileRows,
            .groups = 1,
            .channels = layer_.outputs,
            .channel_unit = tiling_.panel_width,
            .most_channels = layer_.outputs,
            .cycles_for_both = model.pixel_and_panel,
            .cycles_for_pixel = model.pixel,
            .cycles_for_channel_unit =
                cost::product(tiling_.words, tiling_.panel_width, cost::kWordFromL2)};
  }

  Range panel(int64_t index) const { return piece(layer_.outputs, tiling_.panel_width, index); }
  int64_t width_of(Range channels) const { return round_up(channels.size(), tiling_.kernel.lanes); }
  int64_t offset_of(Range channels) const { return channels.begin * tiling_.words * 4; }

  // A packed filter is [panel][word][output channel]. Calls body(the weights of a panel for one
  // element of a patch, the same in the plain filter), both as offsets.
  template <class Body>
  void for_each_element(Range channels, const Body& body) const {
    int64_t byte = 0;
    for (int64_t tap = 0; tap < layer_.taps(); ++tap) {
      for (int64_t input = 0; input < layer_.inputs; ++input, byte += layer_.bytes()) {
        body(offset_of(channels) + byte / 4 * 4 * width_of(channels) + byte % 4,
             layer_.filter.offset(channels.begin, input, tap / layer_.columns.taps,
                                  tap % layer_.columns.taps));
      }
    }
  }

  void pack(const std::byte* filter, int64_t item, std::byte* packed,
            std::byte* /*scratch*/) const override {
    const Range channels = panel(item);
    std::memset(packed + offset_of(channels), 0, tiling_.words * width_of(channels) * 4);
    for_each_element(channels, [&](int64_t to, int64_t from) {
      copy_({packed + to, 0, 4}, {filter + from, 0, layer_.filter.sample}, 1, channels.size());
    });
  }

  void unpack(const std::byte* packed, int64_t item, std::byte* filter) const override {
    for_each_element(panel(item), [&](int64_t from, int64_t to) {
      copy_({filter + to, 0, layer_.filter.sample}, {packed + from, 0, 4}, 1, panel(item).size());
    });
  }

  void gather(const std::byte* x, const Block& strip, float* patches) const {
    const Axis &rows = layer_.rows, &columns = layer_.columns;
    const Range live =
        Run{rows.position(strip.rows.begin, 0), rows.dilation, rows.taps}.inside(rows.input);
    const Run starts{columns.position(strip.columns.begin, 0), columns.stride, strip.pixels()};
    const int64_t top = live.empty() ? 0 : rows.position(strip.rows.begin, live.begin);
    gather_({.x = x + layer_.x.offset(strip.sample, 0, top, 0),
             .taps = rows.taps,
             .tap_stride = rows.dilation * layer_.x.row,
             .live_taps = live,
             .start = starts.start * layer_.inputs,
             .step = starts.step * layer_.inputs,
             .run = tiling_.run,
             .row_length = columns.input * layer_.inputs,
             .count = starts.count,
             .interior = starts.inside(columns.input - columns.taps + 1),
             .to = patches,
             .pitch = pitch_});
  }

  // What the strip below reads and this one does not. The processor's own prefetcher is too late
  // for it. Inlined, since g++ drops a call that does nothing but prefetch.
  [[gnu::always_inline]] void prefetch_below(const std::byte* x, const Block& strip) const {
    const int64_t end = layer_.rows.position(strip.rows.end, layer_.rows.taps - 1) + 1;
    const int64_t left = layer_.columns.position(strip.columns.begin, 0);
    const Range rows =
        Range{end - std::min(layer_.rows.stride, layer_.rows.taps), end}.clipped(layer_.rows.input);
    const Range columns =
        Range{left, left + layer_.columns.span(strip.pixels())}.clipped(layer_.columns.input);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const std::byte* const first = x + layer_.x.offset(strip.sample, 0, row, columns.begin);
      for (int64_t byte = 0; byte < columns.size() * layer_.x.column; byte += kCacheLine)
        __builtin_prefetch(first + byte);
    }
  }

  void compute(const Operands& operands, int64_t index, std::byte* scratch) const override {
    const auto [block, group, all] = grid_.item(index);
    if (layer_.has_factor) stage_factor(layer_, operands, all, factor_.in(scratch));
    stage_bias(layer_, operands, all, bias_.in(scratch));
    const int64_t strips = ceil_div(block.columns.size(), strip_);
    for (int64_t i = 0; i < block.rows.size() * strips; ++i) {
      const int64_t row = block.rows.begin + i / strips, left = block.columns.begin;
      const Range some = share_in_units(block.columns.size(), kTileRows, strips, i % strips);
      const Block strip{block.sample, {row, row + 1}, {left + some.begin, left + some.end}};
      gather(operands.x, strip, patches_.in(scratch));
      prefetch_below(operands.x, strip);

      for (int64_t done = 0; done < all.size(); done += tiling_.panel_width) {
        const Range channels = panel((all.begin + done) / tiling_.panel_width);
        const int64_t width = width_of(channels);
        const auto* const words =
            reinterpret_cast<const float*>(operands.packed + offset_of(channels));
        const gemm::Upcoming outputs = gemm::Upcoming::of(
            {operands.y + layer_.y.offset(strip.sample, channels.begin, row, strip.columns.begin),
             layer_.type, layer_.y.column, layer_.y.channel},
            strip.pixels(), channels.size());
        multiply_rows(tiling_.kernel, patches_.in(scratch), pitch_, strip.pixels(), tiling_.words,
                      {words, width, outputs},
                      {.data = sums_.in(scratch),
                       .pitch = width,
                       .factor = layer_.has_factor ? factor_.in(scratch) + done : nullptr,
                       .bias = bias_.in(scratch) + done});
        finish_by_pixel(layer_, operands, strip, channels, sums_.in(scratch), width);
      }
    }
  }

  Tiling tiling_;
  int64_t pitch_;  // of a patch, in words
  int64_t strip_;  // the pixels that are gathered at a time
  Grid grid_;
  cpu::CopyKernel copy_ = cpu::copy_kernel(layer_.machine.isa, layer_.bytes());
  void (*gather_)(const Patches&) = TILEWORK_FOR_ISA(layer_.machine.isa, gather_patches);
  Slot<float> patches_, sums_, factor_, bias_;
};

std::optional<double> estimate(const Layer& layer) {
  const bool is_channels_last = layer.x.column == layer.inputs * layer.bytes() &&
                                (layer.inputs == 1 || layer.x.channel == layer.bytes()) &&
                                layer.y.channel == layer.bytes();
  if (!is_channels_last || layer.groups != 1 || layer.inputs > kMostInputs ||
      layer.columns.dilation != 1 || layer.taps() > kLongestPatch / layer.inputs)
    return std::nullopt;
  const Tiling tiling(layer);
  if (tiling.kernel.depth_step == 1) return std::nullopt;
  const Model model(layer, tiling);
  const double pixel =
      cost::product(ceil_div(layer.outputs, tiling.panel_width), model.pixel_and_panel) +
      model.pixel;
  const double packing =
      layer.packed ? 0 : cost::product(layer.outputs, layer.inputs, layer.taps(), kPackWeight);
  return cost::product(layer.pixels(), pixel) + packing + cost::kItem;
}

}  // namespace
}  // namespace patch_gemm

constinit const Candidate kPatchGemm{"patch gemm", patch_gemm::estimate,
                                     make_algorithm<patch_gemm::PatchGemm>};

}  // namespace tilework::conv2d
