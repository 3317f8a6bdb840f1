// The reductions' kernels: every problem folds to matrices reduced along rows or down columns.
#pragma once

#include "cpu/dispatch.h"
#include "ops/reduce/reduce_spec.h"

namespace tilework::reduce {

// Per-type constants, which let one kernel serve every type of its width.
struct Constants {
  // The maximum is taken of the signed keys (x ^ (x < 0 ? magnitude : 0) ^ flip) - bias.
  // An integer mean adds the unsigned values x ^ flip.
  uint64_t magnitude = 0, flip = 0, bias = 0;
  int64_t divisor = 1;
};

// Rows of adjacent elements.
struct Rows {
  const std::byte* data;
  int64_t stride, count, length;
};

// Totals are arrays of a type of the kernels' own, which is wider than the elements for sums.
struct Kernels {
  int64_t total_bytes;
  int64_t lanes;  // the elements in a vector
  void (*start)(void* totals, int64_t count);
  void (*along_rows)(void* totals, Rows rows, const Constants&);    // a total for each row
  void (*down_columns)(void* totals, Rows rows, const Constants&);  // a total for each column
  void (*merge)(void* totals, const void* others, int64_t count);
  void (*finish)(const void* totals, int64_t count, std::byte* results, const Constants&);
};

TILEWORK_DECLARE_PER_ISA(Kernels kernels(Kind kind, DataType type);)

}  // namespace tilework::reduce
