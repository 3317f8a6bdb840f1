// What a Winograd tile's outputs are judged by: the filter's largest weights, and their own scales.
#pragma once

#include "core/workspace.h"
#include "ops/conv/cpu/filter_panels.h"
#include "ops/conv/cpu/grid.h"

namespace tilework::conv2d {

// A filter that is transformed ahead has a table of the largest weights: [part][output channel].
class PanelLists {
 public:
  // Both must outlive this object.
  PanelLists(const Layer& layer, const FilterPanels& panels, Reservation& scratch);

  int64_t table_bytes() const;
  void tabulate(int64_t part, const float* taps, std::byte* table) const;

  // Begins a panel. Without a table, which is null, include() must then see each of its chunks.
  void begin(const std::byte* table, int64_t group, Range channels, std::byte* scratch) const;
  void include(const FilterPanels::Part& part, const float* taps, std::byte* scratch) const;

  // The lists lie in `scratch`. The probe is left to the caller.
  PanelEpilogue finish(const Operands& operands, int64_t group, Range channels,
                       std::byte* scratch) const;

 private:
  void raise(const FilterPanels::Part& part, const float* taps, float* largest) const;

  const Layer* layer_;
  const FilterPanels* panels_;
  Slot<float> factor_, bias_, largest_;
};

// For one panel of one sample. `operands` has the plain filter.
class OwnScale final : public ScaleProbe {
 public:
  OwnScale(const Layer& layer, const FilterPanels& panels, const Operands& operands,
           const Grid::Item& item, const PanelEpilogue& lists)
      : layer_(layer), panels_(panels), operands_(operands), item_(item), lists_(lists) {}

  bool reaches(int64_t row, int64_t column, int64_t channel, float least) const override;

 private:
  const Layer& layer_;
  const FilterPanels& panels_;
  const Operands& operands_;
  const Grid::Item& item_;
  const PanelEpilogue& lists_;
};

}  // namespace tilework::conv2d
