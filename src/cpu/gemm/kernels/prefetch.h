// One step of a kernel's prefetch of the weights that it will need next.
#pragma once

#include "cpu/gemm/kernel.h"
#include "cpu/simd/simd.h"

namespace tilework::cpu::gemm::TILEWORK_ISA {

// Weights that are known to be one run need no test for the end of a run.
template <int64_t Bytes, bool IsOneRun = false>
TILEWORK_INLINE void prefetch(Lookahead& ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the weights, so it is no pointer
  const auto* next = reinterpret_cast<const char*>(ahead.next);
  TILEWORK_UNROLL
  for (int byte = 0; byte < Bytes; byte += 64) __builtin_prefetch(next + byte, 0, 2);
  ahead.next += ahead.step;
  if (!IsOneRun && ahead.next >= ahead.run_end) [[unlikely]] {
    ahead.next += ahead.gap;
    ahead.run_end += ahead.run_stride;
    tilework::TILEWORK_ISA::keep(
        ahead.next);  // as a branch, which takes fewer operations than conditional moves
  }
}

}  // namespace tilework::cpu::gemm::TILEWORK_ISA
