// What MatMul means on every device: NumPy's matmul, and then the epilogue.
#pragma once

#include "core/fold.h"
#include "core/matrix_product.h"
#include "core/prototype.h"

namespace tilework::matmul {

extern const Prototype kPrototype;
enum Input : uint8_t { kA, kB, kBias, kResidual };

struct Attributes {
  Epilogue epilogue;
  bool packed_b = false;
};

// Checks the inputs, whose sizes may be unknown, and gives the shape of y.
Shape infer_shape(const Tensors& inputs);

// A batch of products. Batch axes that share b and continue the rows have become more rows.
struct Problem {
  enum BatchOperand : uint8_t { kOfY, kOfA, kOfB, kOfResidual };

  MatrixProduct product;
  Loop batch;       // if b is packed, its offsets count b's matrices instead of bytes
  Loop b_matrices;  // the distinct ones, in the order in which they are packed

  // The start of the packed form's name.
  std::string describe_b() const;
};

Problem check(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);

// Without the checks. On a CPU, a and y may then be f32 beside a b of 16 bits.
Problem problem_of(const Tensors& inputs, const Tensors& outputs, const Attributes& attributes);

}  // namespace tilework::matmul
