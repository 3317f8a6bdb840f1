// Cuts the output of a matrix product, or of anything like one, into blocks for the threads.
#pragma once

#include "core/integer.h"

namespace tilework::cpu {

// Rows and columns are counted in units that are never divided.
struct SplitProblem {
  int64_t copies;  // of the whole problem, such as samples
  int64_t row_units, most_row_units;
  int64_t column_units, most_column_units;
  double cycles_for_both;         // for a row unit with a column unit
  double cycles_for_row_unit;     // for each of a block's: packing the left side
  double cycles_for_column_unit;  // for each of a block's: fetching the right side
};

struct Split {
  int64_t row_blocks = 1;
  int64_t column_blocks = 1;
  int threads = 1;  // one where the work is not worth waking the others
};

// The cut with which the busiest thread finishes first.
Split choose_split(const SplitProblem& problem, int threads);

}  // namespace tilework::cpu
