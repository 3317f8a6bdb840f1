// The packed filter that both of Winograd's algorithms use, and how it is packed and unpacked.
//
// It has up to three sections: the transformed filter, whose layout is the algorithm's own; the
// table of each part's largest weights; and the plain panels, unless the caller's filter will be at
// hand on each run. Tiles that are computed directly need those.
#pragma once

#include "ops/conv/cpu/winograd/tile_check.h"

namespace tilework::conv2d {

class WinogradFilter {
 public:
  // The first three must outlive this object.
  WinogradFilter(const Layer& layer, const FilterPanels& panels, const PanelLists& lists,
                 int64_t transformed_bytes);

  int64_t bytes() const { return plain_offset_ + (layer_->packed ? panels_->packed_bytes() : 0); }

  // Writes one part's plain panel and largest weights, and returns its taps for the caller to
  // transform. `scratch` has room for the words of a part.
  const float* pack(const std::byte* filter, int64_t part, std::byte* packed, float* scratch) const;
  void unpack(const std::byte* packed, int64_t part, std::byte* filter) const;

  // The same operands for FilterPanels, which reads the plain panels or the caller's filter.
  Operands with_plain_filter(Operands operands) const {
    operands.packed = layer_->packed ? operands.packed + plain_offset_ : nullptr;
    return operands;
  }

  // Null if this run packs its panels as it needs them.
  const std::byte* table(const Operands& operands) const {
    return operands.packed != nullptr ? operands.packed + table_offset_ : nullptr;
  }

 private:
  const Layer* layer_;
  const FilterPanels* panels_;
  const PanelLists* lists_;
  int64_t table_offset_, plain_offset_;
};

}  // namespace tilework::conv2d
