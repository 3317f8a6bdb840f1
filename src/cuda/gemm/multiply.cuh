// A warp's products for one step. f16 and bf16 go to the tensor cores. f32 goes to the CUDA cores,
// from the same stages into the same registers, and is never TF32.
#pragma once

#include "cuda/gemm/stages.cuh"

namespace tilework::cuda::gemm {

// As the tensor cores leave them, in pieces of 16 rows by 8 columns. Lane l has rows l / 4 and
// 8 more, at columns 2 (l % 4) and the next.
template <class Shape>
struct Sums {
  static constexpr int kDown = Shape::kWarpRows / 16, kAcross = Shape::kWarpColumns / 8;
  static constexpr int kCount = kDown * kAcross * 4;

  float pieces[kDown][kAcross][4];

  __device__ float& operator[](int i) { return pieces[i / 4 / kAcross][i / 4 % kAcross][i % 4]; }
  __device__ static int row(int i) { return i / 4 / kAcross * 16 + i % 4 / 2 * 8 + lane() / 4; }
  __device__ static int column(int i) { return i / 4 % kAcross * 8 + lane() % 4 * 2 + i % 2; }
  __device__ static int lane() { return thread_number() % kWarp; }
};

// Offsets in shared memory are meant to have 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

// `row` and `column` are the warp's corner in the block's tile.
template <class T, class Shape, bool Transposed>
__device__ void multiply_halves(const std::byte* a, const std::byte* b, int row, int column,
                                Sums<Shape>& sums) {
  using S = Sums<Shape>;
  const int line = S::lane() % 8, second = S::lane() / 8 % 2, third = S::lane() / 16;
  // Rows that are 8 apart have the same swizzle, and the swizzle is an exclusive or: every other
  // address differs from these two by a constant.
  const int in_b = staged_offset(column + 8 * third + line, second);
  const int in_a = Transposed ? transposed_offset<Shape>(8 * third + line, row / 8 + second)
                              : staged_offset(row + 8 * second + line, third);
  TILEWORK_UNROLL_ALL
  for (int chunk = 0; chunk < kStepChunks; chunk += 2) {
    uint32_t right[S::kAcross / 2][4];
    TILEWORK_UNROLL_ALL
    for (int j = 0; j < S::kAcross / 2; ++j)
      load_matrices<false>(right[j], b + (in_b ^ chunk * kChunkBytes) + 16 * j * kStepBytes);
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < S::kDown; ++i) {
      uint32_t left[4];
      load_matrices<Transposed>(
          left, Transposed
                    ? a + (in_a ^ 2 * i * kChunkBytes) + transposed_offset<Shape>(8 * chunk, 0)
                    : a + (in_a ^ chunk * kChunkBytes) + 16 * i * kStepBytes);
      TILEWORK_UNROLL_ALL
      for (int j = 0; j < S::kAcross; ++j) {
        multiply_matrices<std::is_same_v<T, BF16>>(sums.pieces[i][j], left, right[j / 2][j % 2 * 2],
                                                   right[j / 2][j % 2 * 2 + 1]);
      }
    }
  }
}

template <class Shape>
__device__ void multiply_floats(const std::byte* a, const std::byte* b, int row, int column,
                                Sums<Shape>& sums) {
  using S = Sums<Shape>;
  using Chunk = Pack<float>;
  TILEWORK_UNROLL_NONE
  for (int chunk = 0; chunk < kStepChunks; ++chunk) {
    // Rows that are 8 apart have the same swizzle.
    const std::byte* const left = a + staged_offset(row + S::row(0), chunk);
    const std::byte* const first = b + staged_offset(column + S::column(0), chunk);
    Chunk right[S::kAcross * 2];
    TILEWORK_UNROLL_ALL
    for (int j = 0; j < S::kAcross * 2; ++j)
      right[j] = load<Chunk>(first + (j / 2 * 8 + j % 2) * kStepBytes);
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < S::kDown * 2; ++i) {
      const auto value = load<Chunk>(left + i * 8 * kStepBytes);
      TILEWORK_UNROLL_ALL
      for (int n = 0; n < 4 * S::kAcross * 2; ++n) {
        const int term = n / (S::kAcross * 2), j = n % (S::kAcross * 2);
        float& sum = sums.pieces[i / 2][j / 2][i % 2 * 2 + j % 2];
        sum = fmaf(value[term], right[j][term], sum);
      }
    }
  }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

template <class T, class Shape, bool Transposed>
__device__ void multiply_step(const std::byte* a, const std::byte* b, int row, int column,
                              Sums<Shape>& sums) {
  if constexpr (sizeof(T) == 4) {
    static_assert(!Transposed);
    multiply_floats(a, b, row, column, sums);
  } else {
    multiply_halves<T, Shape, Transposed>(a, b, row, column, sums);
  }
}

}  // namespace tilework::cuda::gemm
