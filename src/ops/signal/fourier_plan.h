// Discrete Fourier transforms of any length, of f32 or f64.
#pragma once

#include "lower/target.h"

namespace tilework::fourier {

// Both tensors are [..., points, parts], with 1 part for real numbers and 2 for complex ones. x is
// cut or padded with zeros to `length` points, and y is the first points of the result.
struct Problem {
  Tensor x, y;
  int64_t length;
  bool inverse;
  bool mirrors;  // x is the first half of a real signal's spectrum
};

// The bytes of the tables that a plan holds, and of one thread's workspace, at the most.
int64_t bytes_needed(const Problem& problem);

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine);

}  // namespace tilework::fourier
