#include "ops/conv/cpu/channel_tiles.h"

#include "ops/conv/cpu/epilogue.h"

namespace tilework::conv2d {
namespace {

bool has_staged_form(const Layer& layer, const gemm::Kernel& kernel) {
  return layer.type == kernel.operand && layer.x.channel == layer.bytes() && layer.x.row % 4 == 0 &&
         layer.x.column % 4 == 0 && !layer.rows.padded() && !layer.columns.padded();
}

// What the next block reads and this one does not. Its own first panel would wait for it.
gemm::Upcoming inputs_after(const Layer& layer, const std::byte* x, const Block& block) {
  const bool is_line = layer.rows.output == 1;
  const Axis& axis = is_line ? layer.columns : layer.rows;
  const Range outputs = is_line ? block.columns : block.rows;
  const int64_t stride = is_line ? layer.x.column : layer.x.row;
  const int64_t first = axis.position(outputs.end - 1, axis.taps - 1) + 1;
  const Range inputs = Range{first, first + outputs.size() * axis.stride}.clipped(axis.input);
  if (inputs.empty() || stride <= 0 || axis.stride > axis.taps ||
      (!is_line && block.columns.size() < layer.columns.output))
    return {};
  return {x + block.sample * layer.x.sample + inputs.begin * stride, inputs.size() * stride,
          layer.x.channel == layer.bytes() ? 1 : layer.inputs, layer.x.channel};
}

}  // namespace

ChannelTiles::ChannelTiles(const Layer& layer, const FilterPanels& panels)
    : layer_(&layer),
      panels_(panels),
      in_place_(has_staged_form(layer, panels.kernel())),
      pitch_(unaliased_pitch(panels.chunk_words())) {}

int64_t ChannelTiles::input_words(const BlockLimit& limit) const {
  return saturating_product({Window(*layer_, limit.block()).pixels(), pitch_});
}

void ChannelTiles::reserve(Reservation& scratch, const BlockLimit& limit, int64_t most_channels) {
  const int64_t channels = round_up(most_channels, panels_.panel_width());
  tiles_ = scratch.reserve<ListedTile>({TileList::capacity(limit.pixels())});
  if (!in_place_) window_ = scratch.reserve<float>({input_words(limit)});
  if (!layer_->packed || panels_.is_narrow())
    panel_ = scratch.reserve<float>({panels_.part_words()});
  if (layer_->has_factor) factor_ = scratch.reserve<float>({channels});
  bias_ = scratch.reserve<float>({channels});
  sums_ = scratch.reserve<float>(
      {limit.pixels(), panels_.chunks() > 1 ? channels : panels_.panel_width()});
}

Steps ChannelTiles::steps_in(const Window& window) const {
  const Layer& layer = *layer_;
  if (in_place_) {
    const int64_t row = layer.x.row / 4;
    const int64_t column = layer.x.column / 4;
    return {layer.rows.stride * row, layer.columns.stride * column, layer.rows.dilation * row,
            layer.columns.dilation * column};
  }
  const int64_t row = window.columns.size() * pitch_;
  return {window.rows.output_step * row, window.columns.output_step * pitch_,
          window.rows.tap_step * row, window.columns.tap_step * pitch_};
}

void ChannelTiles::compute(const Operands& operands, const Grid::Item& item,
                           std::byte* scratch) const {
  const Layer& layer = *layer_;
  const Block& block = item.block;
  const Window window(layer, block);
  const Steps steps = steps_in(window);
  std::optional<TileList> tiles;
  if (layer.taps() > 1 ||
      (block.rows.size() > 1 && steps.row != block.columns.size() * steps.column))
    tiles.emplace(layer.rows, layer.columns, block, steps, tiles_.in(scratch));
  const int64_t base = item.group * layer.outputs;
  const int64_t panel_width = panels_.panel_width();
  const bool may_store_directly = layer.stores_directly(&Strides::channel) && layer.flat(block);
  const Range all{base + item.channels.begin, base + item.channels.end};
  if (layer.has_factor) stage_factor(layer, operands, all, factor_.in(scratch));
  stage_bias(layer, operands, all, bias_.in(scratch));
  if (!in_place_) zero_padding(layer, window, window_.in(scratch), pitch_);

  const int64_t chunks = panels_.chunks();
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const Range words = piece(panels_.words(), panels_.chunk_words(), chunk);
    const int64_t first_input =
        item.group * layer.inputs + words.begin * panels_.kernel().depth_step;
    const std::byte* x = operands.x + layer.x.offset(block.sample, first_input, 0, 0);
    const float* input = window_.in(scratch);
    if (in_place_) {
      input = reinterpret_cast<const float*>(
          x + layer.x.offset(0, 0, window.rows.first.start, window.columns.first.start));
    } else {
      stage_window(layer, window,
                   {x, words.size(), &panels_.kernel(), window_.in(scratch), pitch_});
    }

    for (int64_t channel = item.channels.begin; channel < item.channels.end;
         channel += panel_width) {
      const FilterPanels::Part part = panels_.part_at(item.group, channel, chunk);
      const int64_t width = panels_.width_of(part.channels);
      const int64_t done = channel - item.channels.begin;
      float* const sums = sums_.in(scratch) + (chunks > 1 ? done * block.pixels() : 0);
      const bool last = chunk + 1 == chunks;
      const bool direct = last && may_store_directly &&
                          (width == part.channels.size() || panels_.kernel().masks_lanes);
      TileOutput out{.data = sums,
                     .pitch = width,
                     .partial = chunk > 0 ? sums : nullptr,
                     .partial_pitch = width,
                     .factor = layer.has_factor ? factor_.in(scratch) + done : nullptr,
                     .bias = last ? bias_.in(scratch) + done : nullptr};
      if (direct) {
        point_at_y(layer, operands, block, base + channel, &Strides::column, out);
        out.idle_lanes = width - part.channels.size();
      }

      gemm::Upcoming next = panels_.upcoming_after(operands, part, item.channels,
                                                   FilterPanels::Order::kPanelsInnermost);
      if (layer.groups == 1 && chunks == 1 && part.channels.end == layer.outputs)
        next = inputs_after(layer, operands.x, block);
      const gemm::Panel panel{panels_.fetch(operands, part, panel_.in(scratch)), width, next};
      if (tiles) {
        tiles->multiply(panels_.kernel(), input, layer.rows.taps, words.size(), panel, out);
      } else {
        multiply_rows(panels_.kernel(), input, steps.column, block.pixels(), words.size(), panel,
                      out);
      }
      if (last && !direct) {
        finish_by_pixel(layer, operands, block, {base + channel, base + part.channels.end}, sums,
                        width);
      }
    }
  }
}

}  // namespace tilework::conv2d
