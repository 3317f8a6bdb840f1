#include "ops/conv/cpu/filter_panels.h"

#include "core/text.h"
#include "ops/conv/cpu/cost.h"
#include "ops/conv/cpu/unpack.h"

namespace tilework::conv2d {

FilterPanels::FilterPanels(const Layer& layer, const gemm::Kernel& kernel, int64_t longest_chunk,
                           int64_t widest)
    : layer_(&layer),
      kernel_(&kernel),
      storage_(layer.storage_type(kernel)),
      words_(layer.inputs / kernel.depth_step),
      padded_outputs_(round_up(layer.outputs, layer.kernels.lanes)) {
  const int64_t lanes = layer.kernels.lanes;
  panel_width_ = std::min({layer.kernels.panel_width(), padded_outputs_, widest});
  const int64_t fitting =
      layer.machine.l2_bytes / 8 / 4 / layer.kernels.panel_width() / layer.taps();
  chunk_words_ = even_piece(words_, std::min(fitting, kLongestChunk));
  if (chunk_words_ > lanes) chunk_words_ = std::min(words_, round_up(chunk_words_, lanes));
  chunk_words_ = std::min(chunk_words_, longest_chunk);
}

FilterPanels::Part FilterPanels::part(int64_t index) const {
  const int64_t panel = index / chunks();
  return {panel / panels(), piece(layer_->outputs, panel_width_, panel % panels()),
          piece(words_, chunk_words_, index % chunks())};
}

int64_t FilterPanels::offset(const Part& part) const {
  const int64_t channels_before = part.group * padded_outputs_ + part.channels.begin;
  return (channels_before * words_ + part.words.begin * width_of(part.channels)) * layer_->taps();
}

int64_t FilterPanels::packed_words() const {
  return saturating_product({layer_->groups, padded_outputs_, words_, layer_->taps()});
}

std::string FilterPanels::form() const {
  return text("panels of ", panel_width_, " in vectors of ", layer_->kernels.lanes, ", chunks of ",
              chunk_words_, " ", kernel_->name, " words stored as ", storage_);
}

void FilterPanels::pack(const std::byte* filter, const Part& part, float* out) const {
  const Layer& layer = *layer_;
  const Strides& strides = layer.filter;
  const auto stage = kernel_->pack;
  const int64_t taps = layer.taps();
  const int64_t words = part.words.size();
  const int64_t channels = part.channels.size();
  const int64_t width = width_of(part.channels);
  const int64_t word_stride = strides.channel * kernel_->depth_step;
  if (channels < width) std::fill_n(out, taps * words * width, 0.0f);

  Source from{.data = filter + (part.group * layer.outputs + part.channels.begin) * strides.sample +
                      part.words.begin * word_stride,
              .type = layer.type,
              .row_stride = strides.column,
              .column_stride = strides.sample,
              .depth_stride = strides.channel};
  if (taps > 1 && layer.flat_filter() && kernel_->depth_step == 1) {
    stage(from, words * taps, channels, {out, words * width, taps, width});
  } else if (taps > 2 && layer.flat_taps() && strides.column == layer.bytes()) {
    for (int64_t word = 0; word < words; ++word, from.data += word_stride) {
      stage(from, taps, channels, {out + word * width, words * width});
    }
  } else {
    const std::byte* first = from.data;
    from.row_stride = word_stride;
    for (int64_t tap = 0; tap < taps; ++tap) {
      from.data = first + strides.offset(0, 0, tap / layer.columns.taps, tap % layer.columns.taps);
      stage(from, words, channels, {out + tap * words * width, width});
    }
  }
}

const float* FilterPanels::prepack(const std::byte* filter, const Part& part, std::byte* packed,
                                   float* scratch) const {
  std::byte* const stored = packed + offset(part) * size_of(storage_);
  float* const words = is_narrow() ? scratch : reinterpret_cast<float*>(stored);
  pack(filter, part, words);
  if (is_narrow()) narrow(*kernel_, words, words_of(part), storage_, stored);
  return words;
}

void FilterPanels::unpack(const std::byte* packed, const Part& part, std::byte* filter) const {
  const int64_t bytes = size_of(storage_), step = kernel_->depth_step;
  const int64_t word_step = width_of(part.channels) * bytes;
  PackedWeights from{packed + offset(part) * bytes, word_step, part.words.size() * word_step, step};
  for (int64_t channel = part.channels.begin; channel < part.channels.end; ++channel) {
    unpack_weights(*layer_, from, part.group * layer_->outputs + channel,
                   {part.words.begin * step, part.words.end * step}, filter);
    from.data += bytes;
  }
}

const float* FilterPanels::fetch(const Operands& operands, const Part& part, float* scratch) const {
  if (operands.packed == nullptr) {
    pack(operands.filter, part, scratch);
    return scratch;
  }
  return as_words(*kernel_, operands.packed + offset(part) * size_of(storage_), storage_,
                  words_of(part), scratch);
}

gemm::Upcoming FilterPanels::upcoming(const Operands& operands, const Part& part) const {
  if (operands.packed != nullptr)
    return {operands.packed + offset(part) * size_of(storage_), words_of(part) * size_of(storage_)};
  const Layer& layer = *layer_;
  const int64_t step = kernel_->depth_step;
  const std::byte* const first =
      operands.filter + layer.filter.offset(part.group * layer.outputs + part.channels.begin,
                                            part.words.begin * step, 0, 0);
  if (layer.flat_filter()) {
    return gemm::Upcoming::of({first, layer.type, layer.filter.column, layer.filter.sample},
                              part.words.size() * step * layer.taps(), part.channels.size());
  }
  // In channels-last, the taps of one filter lie as evenly as the filters do.
  if (!layer.flat_taps() || layer.filter.sample != layer.taps() * layer.filter.column) return {};
  return gemm::Upcoming::of({first, layer.type, layer.filter.channel, layer.filter.column},
                            part.words.size() * step, part.channels.size() * layer.taps());
}

gemm::Upcoming FilterPanels::upcoming_after(const Operands& operands, const Part& part,
                                            Range channels, Order order) const {
  const bool has_next_chunk = part.words.end < words_;
  const bool has_next_panel = part.channels.end < channels.end;
  const bool chunks_innermost = order == Order::kChunksInnermost;
  if (has_next_chunk && (chunks_innermost || !has_next_panel)) {
    Part next = part_at(part.group, chunks_innermost ? part.channels.begin : channels.begin, 0);
    next.words = {part.words.end, std::min(part.words.end + chunk_words_, words_)};
    return upcoming(operands, next);
  }
  if (!has_next_panel) return {};
  Part next = part_at(part.group, part.channels.end, 0);
  if (!chunks_innermost) next.words = part.words;
  return upcoming(operands, next);
}

Source FilterPanels::weights(const Operands& operands, const Part& part, int64_t channel,
                             int64_t row, int64_t column) const {
  const Layer& layer = *layer_;
  if (operands.packed == nullptr) {
    return {operands.filter + layer.filter.offset(part.group * layer.outputs + channel,
                                                  part.words.begin, row, column),
            layer.type, 0, layer.filter.channel};
  }
  const int64_t width = width_of(part.channels), tap = row * layer.columns.taps + column;
  const int64_t first =
      offset(part) + tap * part.words.size() * width + channel - part.channels.begin;
  return {operands.packed + first * size_of(storage_), storage_, 0, width * size_of(storage_)};
}

double FilterPanels::pack_cycles() const {
  const Layer& layer = *layer_;
  const int64_t along = layer.flat_taps() && layer.filter.column == layer.bytes()
                            ? layer.filter.column
                            : layer.filter.channel;
  return cost::product(words_, layer.taps(),
                       cost::move(layer, layer.outputs, layer.filter.sample, along));
}

}  // namespace tilework::conv2d
