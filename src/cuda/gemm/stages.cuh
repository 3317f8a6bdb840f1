// A block's tile, and how its threads share the copying of a step into shared memory.
#pragma once

#include "cuda/gemm/launch.h"
#include "cuda/launch.cuh"
#include "cuda/pack.cuh"

namespace tilework::cuda::gemm {

template <size_t Index>
struct TileShape {
  static constexpr int kRows = kTiles[Index].rows, kColumns = kTiles[Index].columns;
  static constexpr int kWarpRows = kTiles[Index].warp_rows;
  static constexpr int kWarpColumns = kTiles[Index].warp_columns;
  static constexpr int kThreads = kTiles[Index].threads(), kStages = kTiles[Index].stages;
  static constexpr int kStageBytes = kTiles[Index].stage_bytes();
  static constexpr int kResident = kTiles[Index].resident;
};

// Four neighbouring threads copy the four chunks of a row, and a block a band of rows at a time.
template <class Shape, int Rows>
struct Bands {
  static constexpr int kRows = Shape::kThreads / kStepChunks, kCount = (Rows + kRows - 1) / kRows;

  __device__ static int chunk() { return thread_number() % kStepChunks; }
  __device__ static int row(int band) { return band * kRows + thread_number() / kStepChunks; }
  __device__ static int offset(int band) {
    return staged_offset(row(0), chunk()) + band * kRows * kStepBytes;
  }
};

// A transposed stage of 16-bit `a` is [term][row]. This gives the offset of eight rows of a term.
template <class Shape>
__device__ int transposed_offset(int term, int octet) {
  return term * Shape::kRows * 2 + (octet ^ (term & 7)) * kChunkBytes;
}

}  // namespace tilework::cuda::gemm
