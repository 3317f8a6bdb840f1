#include "ops/conv/cpu/winograd/packed_filter.h"

namespace tilework::conv2d {

WinogradFilter::WinogradFilter(const Layer& layer, const FilterPanels& panels,
                               const PanelLists& lists, int64_t transformed_bytes)
    : layer_(&layer),
      panels_(&panels),
      lists_(&lists),
      table_offset_(transformed_bytes),
      plain_offset_(table_offset_ + lists.table_bytes()) {}

const float* WinogradFilter::pack(const std::byte* filter, int64_t part, std::byte* packed,
                                  float* scratch) const {
  const float* const taps =
      layer_->packed
          ? panels_->prepack(filter, panels_->part(part), packed + plain_offset_, scratch)
          : panels_->fetch({.filter = filter}, panels_->part(part), scratch);
  lists_->tabulate(part, taps, packed + table_offset_);
  return taps;
}

void WinogradFilter::unpack(const std::byte* packed, int64_t part, std::byte* filter) const {
  panels_->unpack(packed + plain_offset_, panels_->part(part), filter);
}

}  // namespace tilework::conv2d
