// A convolution over any number of spatial axes, as steps of Conv2D on views of its operands.
#pragma once

#include "ops/activation.h"
#include "ops/sliding.h"

namespace tilework::conv {

enum Input : uint8_t { kX, kFilter, kBias, kResidual };

struct Convolution {
  Operand y, x, filter;
  std::optional<Operand> bias, residual;
  Shape strides, dilations;
  Shape
      starts;  // on each axis, the place in x of the first output's first tap; negative in padding
};

// With no bias and no residual.
Convolution convolution_of(const Sliding& sliding, Operand y, Operand x, Operand filter);

// `attributes` has the groups, the activation and the algorithm. Taps outside x read zeros.
void emit(Lowering& out, Convolution convolution, const AttributeMap& attributes);

// The inverse of a convolution's data flow. The filter is [C_in, C_out / groups, ...].
Inferred infer_transposed(const Arguments& in);
void lower_transposed(const Arguments& in, Lowering& out);

// The checks that both share. Gives the number of groups.
int64_t check_operands(const Arguments& in);

}  // namespace tilework::conv
