// What one operator is lowered to: steps over numbered buffers. A recipe has no operand's address,
// so it serves every node with the same attributes and operands of the same layout.
#pragma once

#include <vector>

#include "core/plan.h"
#include "core/tensor.h"

namespace tilework {

struct Recipe {
  static constexpr size_t kMostOperands = 16;  // of a step
  static constexpr size_t kOmitted = SIZE_MAX;

  struct Place {
    size_t buffer;  // or kOmitted
    int64_t offset;
  };

  struct Step {
    std::shared_ptr<const Plan> plan;
    std::vector<Place> operands;  // the inputs, and then the outputs
    size_t inputs;
    int64_t traffic = 0;  // the bytes that it must read and write

    // These have a bit for each input.
    uint32_t like_output = 0;  // it has the first output's layout and offset
    uint32_t in_place = 0;     // the first output may take over its buffer
  };

  struct Buffer {
    int64_t bytes;
    std::shared_ptr<const std::byte> table;  // in the device's memory; null for a temporary
  };

  // A view of a constant, which the step's plan reads in a packed form.
  struct Packing {
    size_t step, input;
    Tensor view;
  };

  size_t given = 0;         // the buffers of the operator's operands, which are numbered first
  std::vector<Buffer> own;  // the others
  std::vector<Step> steps;
  std::vector<Packing> packings;

  int64_t table_bytes = 0;
};

}  // namespace tilework
