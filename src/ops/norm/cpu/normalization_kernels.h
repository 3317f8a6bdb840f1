// The kernels of the normalisations. Each takes adjacent rows, or adjacent columns.
#pragma once

#include "cpu/dispatch.h"
#include "ops/norm/normalization_plan.h"

namespace tilework::normalization {

struct Block {
  const std::byte* x;
  std::byte* y;
  int64_t count, length;  // of the slices, and of each
  int64_t inner;          // as in Slices
  const float *scale = nullptr, *bias = nullptr;
  float epsilon = 0;
};

using Kernel = void (*)(const Block&);

// Each slice's mean, as centre + rest, and the sum of its squared deviations from that.
struct Moments {
  float *centres, *rests, *squares;
};
using MomentKernel = void (*)(const Block&, const Moments&);

// y = (x - mean) * scale + bias, with those three given for each slice. Columns must be all
// that there are.
using ShiftKernel = void (*)(const Block&, const float* means);

TILEWORK_DECLARE_PER_ISA(Kernel kernel(Kind kind, DataType type);
                         MomentKernel moment_kernel(DataType type);
                         ShiftKernel shift_kernel(DataType type);)

inline Kernel softmax_kernel(cpu::Isa isa, DataType type) {
  return TILEWORK_FOR_ISA(isa, kernel)(Kind::kSoftmax, type);
}

}  // namespace tilework::normalization
