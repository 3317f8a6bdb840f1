// Measures the tilings of Conv2D on a GPU, and fits the cost models' constants to the times.
#pragma once

#include "ops/conv/conv2d_spec.h"

namespace tiles {

using Fields = std::vector<std::string>;

Fields split(const std::string& line, char separator);

// `layer` is a line of bench/workloads/conv2d.csv.
tilework::conv2d::Problem problem_of(const std::string& layer, const std::string& type,
                                     int64_t batch, const std::string& layout);

// A line of times has these fields, between semicolons.
enum Field : uint8_t {
  kLayer,
  kType,
  kBatch,
  kLayout,
  kMultiprocessors,
  kNanoseconds,
  kTiling,
  kPlan
};

// From layers on standard input to times on standard output. A wrong result has NaN for its time.
void measure(const std::string& type, int64_t batch, bool sweeps);

// From those times to constants, and to what the models' choices then lose against the best.
void fit();

}  // namespace tiles
