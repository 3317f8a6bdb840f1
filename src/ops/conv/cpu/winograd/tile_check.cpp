#include "ops/conv/cpu/winograd/tile_check.h"

#include <cmath>

#include "ops/conv/cpu/epilogue.h"

namespace tilework::conv2d {

PanelLists::PanelLists(const Layer& layer, const FilterPanels& panels, Reservation& scratch)
    : layer_(&layer),
      panels_(&panels),
      factor_(scratch.reserve<float>({panels.panel_width()})),
      bias_(scratch.reserve<float>({panels.panel_width()})),
      largest_(scratch.reserve<float>({panels.panel_width()})) {}

int64_t PanelLists::table_bytes() const {
  return round_up(saturating_product({panels_->parts(), panels_->panel_width(), 4}), kCacheLine);
}

void PanelLists::raise(const FilterPanels::Part& part, const float* taps, float* largest) const {
  layer_->kernels.sizes->raise_to_columns(taps, layer_->taps() * part.words.size(),
                                          panels_->width_of(part.channels), largest);
}

void PanelLists::tabulate(int64_t part, const float* taps, std::byte* table) const {
  float* const largest = reinterpret_cast<float*>(table) + part * panels_->panel_width();
  float* const end = part + 1 < panels_->parts() ? largest + panels_->panel_width()
                                                 : reinterpret_cast<float*>(table + table_bytes());
  std::fill(largest, end, 0.0f);
  raise(panels_->part(part), taps, largest);
}

void PanelLists::begin(const std::byte* table, int64_t group, Range channels,
                       std::byte* scratch) const {
  const int64_t width = panels_->panel_width(), chunks = panels_->chunks();
  std::fill_n(largest_.in(scratch), width, 0.0f);
  if (table == nullptr) return;
  const int64_t first = (group * panels_->panels() + channels.begin / width) * chunks;
  layer_->kernels.sizes->raise_to_columns(reinterpret_cast<const float*>(table) + first * width,
                                          chunks, width, largest_.in(scratch));
}

void PanelLists::include(const FilterPanels::Part& part, const float* taps,
                         std::byte* scratch) const {
  raise(part, taps, largest_.in(scratch));
}

PanelEpilogue PanelLists::finish(const Operands& operands, int64_t group, Range channels,
                                 std::byte* scratch) const {
  const int64_t base = group * layer_->outputs;
  const Range all{base + channels.begin, base + channels.end};
  float *const factor = factor_.in(scratch), *const largest = largest_.in(scratch);
  stage_factor(*layer_, operands, all, factor);
  stage_bias(*layer_, operands, all, bias_.in(scratch));
  for (int64_t i = 0; layer_->has_factor && i < channels.size(); ++i)
    largest[i] *= std::abs(factor[i]);
  return {factor, bias_.in(scratch), largest, nullptr};
}

bool OwnScale::reaches(int64_t row, int64_t column, int64_t channel, float least) const {
  // The rule also stops at the neighbours' scale, which the error of a long sum can outgrow.
  least *= std::max(1.0f, std::sqrt(static_cast<float>(layer_.inputs)) / 8);
  float missing = (least - std::abs(lists_.bias[channel])) / std::abs(lists_.factor[channel]);
  for (int64_t chunk = 0, first = 0; first < layer_.inputs;
       ++chunk, first += panels_.chunk_words()) {
    const FilterPanels::Part part = panels_.part_at(item_.group, item_.channels.begin, chunk);
    for (int64_t i = 0; i < layer_.rows.taps; ++i) {
      for (int64_t j = 0; j < layer_.columns.taps; ++j) {
        const int64_t down = layer_.rows.position(row, i),
                      across = layer_.columns.position(column, j);
        if (down < 0 || down >= layer_.rows.input || across < 0 || across >= layer_.columns.input)
          continue;
        const int64_t pixel =
            layer_.x.offset(item_.block.sample, item_.group * layer_.inputs + first, down, across);
        missing -= layer_.kernels.sizes->sum_terms(
            {operands_.x + pixel, layer_.type, 0, layer_.x.channel},
            panels_.weights(operands_, part, item_.channels.begin + channel, i, j),
            part.words.size(), missing);
        if (missing <= 0) return true;
      }
    }
  }
  return false;
}

}  // namespace tilework::conv2d
