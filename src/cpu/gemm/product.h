// A matrix product, computed a block of y at a time on the calling thread.
//
// The caller owns the loop over the blocks, and so the threads. How y is cut changes no result.
#pragma once

#include <memory>

#include "core/matrix_product.h"
#include "core/workspace.h"
#include "cpu/gemm/panel.h"
#include "cpu/split.h"

namespace tilework::cpu::gemm {

// A block begins at multiples of the units, and has at most as many of them as `work` says.
struct Blocking {
  int64_t row_unit, column_unit;
  SplitProblem work;
  double cycles_to_start = 0;  // only steer the cut: every kind of product waits for b's rows

  int64_t most_rows() const { return work.most_row_units * row_unit; }
  int64_t most_columns() const { return work.most_column_units * column_unit; }

  // If one block could take it all.
  double cycles() const;
};

class Product {
 public:
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  virtual ~Product() = default;

  // With packed_b, data.b is in PackedMatrix's form. `scratch` starts a cache line.
  virtual void compute(const MatrixOperands& data, Range rows, Range columns,
                       std::byte* scratch) const = 0;

  virtual std::string name() const = 0;
  const Blocking& blocking() const { return blocking_; }
  int64_t scratch_bytes() const { return scratch_.bytes(); }

 protected:
  Product(const MatrixProduct& shape, const Machine& machine, const Blocking& blocking);

  // What tiles multiply: rows of `depth` words, and a panel.
  struct Factors {
    const Kernel* kernel;
    const Word* a;
    int64_t a_pitch, depth;
    Panel panel;
  };

  // Of the block's columns, as f32 and in whole vectors; null if there is none.
  const float* pack_bias(const MatrixOperands& data, Range columns, std::byte* scratch) const;

  // Adds the last factors of one panel to the sums in `out`, and applies the epilogue. `out` has
  // the bias and any partial sums, and its data is a buffer for sums that cannot go straight to y.
  void finish(const MatrixOperands& data, Range rows, Range columns, const Factors& last,
              TileOutput out) const;

  const MatrixProduct shape_;
  const Kernel& f32_;
  const Blocking blocking_;
  Reservation scratch_;

 private:
  Slot<float> bias_;
};

// For any product. With packed_b, the order of summation does not depend on the number of rows.
std::unique_ptr<const Product> plan_product(const MatrixProduct& shape, const Machine& machine);

// The algorithms, one file each. The second gives null if it declines.
std::unique_ptr<const Product> plan_tiled(const MatrixProduct& shape, const Machine& machine);
std::unique_ptr<const Product> plan_streamed(const MatrixProduct& shape, const Machine& machine);

}  // namespace tilework::cpu::gemm
