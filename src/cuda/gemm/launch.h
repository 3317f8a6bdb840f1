// What the product's kernels are launched with, whatever their operands are.
#pragma once

#include "core/epilogue.h"
#include "cuda/divisor.h"
#include "cuda/gemm/tiling.h"

namespace tilework::cuda::gemm {

// Of one row's first column, in bytes.
struct RowOffsets {
  int64_t y, residual;
};

struct Output {
  std::byte* y;
  const std::byte *bias, *residual;   // either may be null
  int64_t y_column, residual_column;  // strides
  int64_t bias_column, bias_product;  // likewise
  Epilogue epilogue;
  bool along_columns;  // y is written with lanes along its columns, or else its rows
  bool packs;          // and, like the residual, 16 bytes at a time
};

// A kernel's parameters derive from this, and add what its loaders need and:
//
//   RowOffsets locate_row(int product, int64_t row) const
struct Launch {
  Launch(const Extent& extent, const Tiling& tiling, const Output& output)
      : output(output),
        rows(extent.rows),
        all_columns(extent.batch * extent.columns),
        columns(static_cast<int>(extent.columns)),
        steps(extent.steps),
        splits(tiling.splits),
        split_steps(tiling.split_steps),
        column_tiles(tiling.column_tiles),
        products(tiling.blocks > 0 ? extent.batch : 1),
        row_tiles(tiling.blocks > 0 ? tiling.row_tiles : 1),
        part_line(output.along_columns ? all_columns : rows),
        product_columns(columns) {}

  Output output;
  int64_t rows, all_columns;  // the latter over the whole batch
  int columns;
  int steps, splits, split_steps;
  Divisor<int32_t> column_tiles, products, row_tiles;  // blocks, the fastest first

  // With splits, f32 [split][row][all columns] or [split][all columns][row], as y is written.
  float* parts = nullptr;
  Divisor<int64_t> part_line, product_columns;
};

// The corner of a block's or a warp's tile.
struct Corner {
  int64_t row;
  int product, column;
};

}  // namespace tilework::cuda::gemm
