// Gather's kernels. They take indices that are already checked and turned into byte offsets.
#pragma once

#include <cstddef>

#include "cpu/dispatch.h"

namespace tilework::gather {

inline constexpr int64_t kMostOffsets = 1024;

struct Work {
  std::byte* dst;
  int64_t row_stride, column_stride;  // of dst
  const std::byte* data;
  int64_t data_stride;  // along whichever of rows and columns the offsets do not run
  const int64_t* offsets;
  int64_t rows, columns;
  // For by_column: whether at least half of the cache lines between the rows will be read, so that
  // the next rows are worth prefetching whole.
  bool has_dense_rows;
  int64_t length;  // the elements of a row, if they are adjacent and are all that offsets name
  bool stream;
};

struct Kernels {
  // Row r is the `columns` adjacent bytes at data + offsets[r].
  void (*by_row)(const Work&);
  // Element (r, c) is the one at data + r * data_stride + offsets[c].
  void (*by_column)(const Work&);
};

TILEWORK_DECLARE_PER_ISA(Kernels kernels(int64_t width);)

}  // namespace tilework::gather
