// BatchNormalization as a factor and a shift of each channel, for the step that applies them.
#pragma once

#include "lower/operator.h"

namespace tilework::batch_norm {

inline constexpr AttributePort kEpsilon{"epsilon", AttributeKind::kNumber, "1e-5"};

// The scale, bias, mean and variance are the four inputs from `first` on.
void require_statistics(const Arguments& in, size_t first, int64_t channels);

// In f32 and of that shape: tables if the statistics are constants, and else a step's results.
// `offset`, which may be null, is a list that is added to x before it is normalised.
std::array<Operand, 2> coefficients(const Arguments& in, size_t first, const Operand* offset,
                                    const Shape& shape, Lowering& out);

}  // namespace tilework::batch_norm
