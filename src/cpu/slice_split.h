// Shares whole slices among the threads, so that no result depends on their number.
#pragma once

#include "core/integer.h"
#include "core/slices.h"
#include "cpu/machine.h"
#include "cpu/threads.h"

namespace tilework::cpu {

// Adjacent rows, or adjacent columns of one outer position.
struct SliceGroup {
  int64_t outer, inner;  // of the first
  int64_t count;
};

class SliceSplit {
 public:
  static constexpr int64_t kMostColumns = 1024;  // of a group

  // An element takes about `cycles`.
  SliceSplit(const Slices& slices, double cycles, const Machine& machine);

  int threads() const { return threads_; }
  std::string describe() const;

  // Calls body(group, thread).
  template <class Body>
  void for_each(const Body& body) const {
    parallel_for(threads_, items(), [&](int64_t item, int thread) {
      const Range groups = piece(groups_, groups_per_item_, item);
      for (int64_t group = groups.begin; group < groups.end; ++group) body(group_at(group), thread);
    });
  }

 private:
  int64_t items() const { return ceil_div(groups_, groups_per_item_); }
  SliceGroup group_at(int64_t index) const;

  Slices slices_;
  Isa isa_;
  int64_t group_size_, groups_, groups_per_item_;
  int threads_;
};

}  // namespace tilework::cpu
