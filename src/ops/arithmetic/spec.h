// The elementwise arithmetic that networks need around the other operators.
//
// f16 and bf16 compute in f32 and round once. Integers wrap; their division truncates, and gives 0
// where the divisor is 0.
#pragma once

#include "core/tensor.h"

namespace tilework::arithmetic {

enum class Function : uint8_t {
  // Of a and b, for all numbers.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  // For f16, bf16 and f32 only.
  kSigmoid,
  kHardSigmoid,    // clip(slope * a + intercept, 0, 1)
  kHardSwish,      // a times that
  kExpDifference,  // exp(a - b)
  kScaleAndShift,  // a * b + c, where b and c are f32
};

struct Line {
  float slope = 0, intercept = 0;
};

struct Problem {
  Function function;
  Line line;
  Tensor y;
  std::vector<Tensor> inputs;  // in y's shape

  std::vector<const Tensor*> operands() const {
    std::vector all{&y};
    for (const Tensor& input : inputs) all.push_back(&input);
    return all;
  }
};

}  // namespace tilework::arithmetic
