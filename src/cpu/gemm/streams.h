// The kernels of products with few rows or columns, which read the large side once, as it lies.
#pragma once

#include <cstddef>

#include "core/data_type.h"
#include "cpu/dispatch.h"

namespace tilework::cpu::gemm {

// sums[i * few_step + j * many_step] += the sum over k of few[i][k] * many(j, k).
struct Streams {
  const float* few;  // rows of `depth` values
  int64_t few_pitch, few_count;
  const std::byte* many;
  DataType type;        // of `many`
  int64_t many_stride;  // in bytes, along whichever of j and k is not contiguous
  int64_t many_count, depth;
  float* sums;
  int64_t few_step, many_step;
};

using StreamFunction = void(const Streams&);

// add_dots takes a `many` that is contiguous along k. add_scaled_rows takes one that is contiguous
// along j, and sums in whole vectors with a many_step of 1.
TILEWORK_DECLARE_PER_ISA(StreamFunction add_dots, add_scaled_rows;)

inline StreamFunction* dots_kernel(Isa isa) { return TILEWORK_FOR_ISA(isa, add_dots); }
inline StreamFunction* scaled_rows_kernel(Isa isa) {
  return TILEWORK_FOR_ISA(isa, add_scaled_rows);
}

}  // namespace tilework::cpu::gemm
