// One matrix product, as the GEMM of each device takes it: y = epilogue(a b).
#pragma once

#include <cstddef>

#include "core/data_type.h"
#include "core/epilogue.h"
#include "core/plan.h"

namespace tilework {

// In bytes.
struct MatrixStrides {
  int64_t row = 0, column = 0;

  constexpr int64_t offset(int64_t i, int64_t j) const { return i * row + j * column; }
};

// a is [rows, depth] and b [depth, columns]; y and the residual are [rows, columns], and the bias
// [columns]. All have one float type.
struct MatrixProduct {
  DataType type;
  int64_t rows, columns, depth;
  MatrixStrides a, b, y, residual;
  int64_t bias_stride = 0;
  bool has_residual = false;
  Epilogue epilogue;
  bool packed_b = false;
  bool wide_a = false, wide_y = false;  // on a CPU, a is f32, or y and the residual are

  int64_t bytes() const { return size_of(type); }
  DataType a_type() const { return wide_a ? DataType::kF32 : type; }
  DataType y_type() const { return wide_y ? DataType::kF32 : type; }
  bool a_rows_are_contiguous() const { return a.column == size_of(a_type()); }
};

// The data of one run. y may lie exactly over the residual.
struct MatrixOperands {
  const std::byte *a, *b;
  const std::byte *bias, *residual;  // either may be null
  std::byte* y;

  // From a call whose inputs are in that order.
  static MatrixOperands of(const Call& call) {
    const auto input = [&](size_t i) { return static_cast<const std::byte*>(call.inputs[i]); };
    return {input(0), input(1), input(2), input(3), static_cast<std::byte*>(call.outputs[0])};
  }
};

}  // namespace tilework
