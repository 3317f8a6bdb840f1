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

// By an INFINIOP_ACTIVATION constant, and the fields of the options that have one.
double activate(int32_t activation, double x, double low = 0, double high = 0, double slope = 0);

template <class Options>
double activate_as(const Options& options, double x) {
  return activate(options.activation, x, options.clip_min, options.clip_max,
                  static_cast<float>(options.slope));
}

// The scaled rule, or the strict one if `scale` is empty.
testing::AssertionResult passes_precision(DT type, const Values& actual, const Values& golden,
                                          const Values& scale = {});

}  // namespace tests
