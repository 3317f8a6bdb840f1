#include "cpu/slice_split.h"

#include "core/text.h"
#include "cpu/cost.h"

namespace tilework::cpu {

SliceSplit::SliceSplit(const Slices& slices, double cycles, const Machine& machine)
    : slices_(slices), isa_(machine.isa) {
  constexpr int64_t kColumnUnit = 32;  // whole vectors and cache lines
  const double for_slice = cost::product(slices.length + kColumnUnit / slices.inner, cycles) + 1;
  const double total = cost::product(slices.count(), for_slice);
  threads_ = total > 3 * cost::kWakeTeam ? machine.threads : 1;
  const double for_item = std::max(total / threads_ / 4, cost::kWakeTeam);
  const auto wanted = static_cast<int64_t>(for_item / for_slice) + 1;
  if (slices.inner == 1) {
    group_size_ = wanted;
    groups_ = ceil_div(slices.outer, group_size_);
    groups_per_item_ = 1;
  } else {
    group_size_ = std::min({round_up(wanted, kColumnUnit), kMostColumns, slices.inner});
    groups_ = slices.outer * ceil_div(slices.inner, group_size_);
    groups_per_item_ = ceil_div(wanted, group_size_);
  }
  if (items() < 2) threads_ = 1;
}

SliceGroup SliceSplit::group_at(int64_t index) const {
  if (slices_.inner == 1) {
    const Range rows = piece(slices_.outer, group_size_, index);
    return {rows.begin, 0, rows.size()};
  }
  const int64_t across = ceil_div(slices_.inner, group_size_);
  const Range columns = piece(slices_.inner, group_size_, index % across);
  return {index / across, columns.begin, columns.size()};
}

std::string SliceSplit::describe() const {
  return text(slices_.inner == 1 ? "rows, " : "columns, ", name_of(isa_), ", ",
              describe_split(items(), threads_));
}

}  // namespace tilework::cpu
