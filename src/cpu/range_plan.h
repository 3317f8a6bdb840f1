// The plan of a kernel that needs no choices: a function of a range of equal, independent units.
#pragma once

#include <functional>

#include "core/plan.h"
#include "cpu/machine.h"

namespace tilework::cpu {

struct Units {
  std::string_view name;
  int64_t count;
  double cycles;              // for each
  int64_t scratch_bytes = 0;  // for each thread
};

// It must not throw.
using RangeKernel = std::function<void(const Call& call, Range units, std::byte* scratch)>;

std::unique_ptr<Plan> plan_ranges(const Units& units, const Machine& machine, RangeKernel kernel);

template <class T>
const T* input_of(const Call& call, size_t index) {
  return static_cast<const T*>(call.inputs[index]);
}

template <class T>
T* output_of(const Call& call, size_t index = 0) {
  return static_cast<T*>(call.outputs[index]);
}

}  // namespace tilework::cpu
