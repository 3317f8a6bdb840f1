// The vector kernels on boxes.
#pragma once

#include "cpu/map_kernel.h"
#include "ops/detection/boxes_spec.h"

namespace tilework::boxes {

struct Normalisation {
  std::array<float, 4> means, inverse_stds;
};

// One box beside `count` others, each corner of which has a row of `count` values.
using IouKernel = void (*)(const float* box, const float* others, int64_t count, std::byte* y);

// The parameters of the first are a Normalisation, and those of the second Decode::axes.
TILEWORK_DECLARE_PER_ISA(cpu::MapKernel encode_kernel(DataType type);
                         cpu::MapKernel decode_kernel(DataType type);
                         IouKernel iou_kernel(DataType type);)

}  // namespace tilework::boxes
