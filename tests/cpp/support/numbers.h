// Scalar conversions and the precision rule, written apart from the library's own.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <vector>

#include "infini_operators.h"

namespace tests {

using Values = std::vector<double>;

// To the nearest value of a float type, ties to even.
double round_to(DT type, double value);

double decode(DT type, const std::byte* from);
void encode(DT type, double value, std::byte* to);

// The scaled rule, or the strict one if `scale` is empty.
testing::AssertionResult meets_precision(DT type, const Values& actual, const Values& golden,
                                         const Values& scale = {});

}  // namespace tests
