// The instructions of compute capability 9.0 that kernels use. They need the sm_90a target. Shared
// memory is named by 32-bit addresses. The tests' emulator replaces this file.
#pragma once

#include <cuda.h>

#include "cuda/hopper/matrix.h"
#include "cuda/instructions.cuh"
#include "cuda/numbers.cuh"

namespace tilework::cuda {

// Each warpgroup calls one of these, so that the block's registers go where they are needed.
template <int Count>
__device__ void raise_register_limit() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ void lower_register_limit() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

__device__ inline void sync_warpgroup(int warpgroup) {
  asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

// Among the cluster's threads that have not ended.
__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of another block of the cluster.
__device__ inline const std::byte* in_block(const std::byte* shared, int rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
  return shared;
}

// A barrier's phase ends once it has had `arrivals`, and all the bytes that it was told to expect.
__device__ inline void init_barrier(uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

__device__ inline void arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ inline void arrive_expecting(uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Keeps the phase open until this thread's asynchronous copies so far have landed.
__device__ inline void hold_for_copies(uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Waits for the end of the latest phase of this parity. A new barrier has just ended an odd one.
__device__ inline void await_phase(uint32_t barrier, int parity) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
      "@!p bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// Orders ordinary writes of shared memory before the tensor cores' and TMA's accesses.
__device__ inline void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// TMA copies a box whose first element has these coordinates, innermost first.
__device__ inline void load_box(uint32_t to, const CUtensorMap& map, uint32_t barrier, int i, int j,
                                int k) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5}], [%2];" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(i), "r"(j), "r"(k)
      : "memory");
}

// TMA copies a run of pixels from this one on, each displaced by `right` and `down`.
__device__ inline void load_pixels(uint32_t to, const CUtensorMap& map, uint32_t barrier,
                                   int channel, int column, int row, int sample, uint16_t right,
                                   uint16_t down) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(channel), "r"(column), "r"(row), "r"(sample), "h"(right),
      "h"(down)
      : "memory");
}

// The inverse of load_matrices().
template <bool Transposed>
__device__ void store_matrices(std::byte* row, const uint32_t (&from)[4]) {
#define TILEWORK_STORE(how)                                                      \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" how                               \
               ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)), \
               "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])            \
               : "memory")
  if constexpr (Transposed) {
    TILEWORK_STORE(".trans");
  } else {
    TILEWORK_STORE("");
  }
#undef TILEWORK_STORE
}

// A warpgroup's products run asynchronously, in batches between these two calls.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all batches but the latest `Pending`.
template <int Pending>
__device__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from reading sums before the wait that precedes this.
template <int Count>
__device__ void pin(float (&sums)[Count]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

// clang-format off
#define TILEWORK_NAMES_16 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define TILEWORK_NAMES_32 TILEWORK_NAMES_16 \
  ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define TILEWORK_NAMES_64 TILEWORK_NAMES_32 \
  ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52" \
  ", %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define TILEWORK_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define TILEWORK_SUMS_16(i) \
  TILEWORK_SUMS_4(i), TILEWORK_SUMS_4(i + 4), TILEWORK_SUMS_4(i + 8), TILEWORK_SUMS_4(i + 12)
#define TILEWORK_SUMS_32(i) TILEWORK_SUMS_16(i), TILEWORK_SUMS_16(i + 16)
#define TILEWORK_SUMS_64(i) TILEWORK_SUMS_32(i), TILEWORK_SUMS_32(i + 32)
// The descriptors' upper half says that groups of 8 rows are 1024 bytes apart, and swizzled.
#define TILEWORK_WGMMA(count, shape, transposes)                                            \
  asm volatile("{ .reg .pred p; .reg .b64 a, b; setp.ne.u32 p, %2, 0;"                      \
               "mov.b64 a, {%0, 0x40000040}; mov.b64 b, {%1, 0x40000040};"                  \
               "wgmma.mma_async.sync.aligned." shape " {" TILEWORK_NAMES_##count "}, a, b," \
               "p, 1, 1" transposes "; }"                                                   \
               : "+r"(a), "+r"(b), "+r"(keeps), TILEWORK_SUMS_##count(0))
#define TILEWORK_ANY_WIDTH(types, transposes)                                    \
  if constexpr (Count == 16) TILEWORK_WGMMA(16, "m64n32" types, transposes);     \
  if constexpr (Count == 32) TILEWORK_WGMMA(32, "m64n64" types, transposes);     \
  if constexpr (Count == 64) TILEWORK_WGMMA(64, "m64n128" types, transposes)
// clang-format on

// A warpgroup multiplies a[64][depth] by b[2 Count][depth] transposed, where `depth` is 32 bytes of
// T, and f32 is cut to TF32. It adds the product to `sums` if it `keeps` them. Warp w has rows 16 w
// on, as pieces of 16 x 8 that are laid out like multiply_matrices()'s. matrix.h describes a and b.
template <class T, bool TransposedB, int Count>
__device__ void multiply_tiles(float* sums, uint32_t a, uint32_t b, uint32_t keeps) {
  if constexpr (std::is_same_v<T, float>) {
    TILEWORK_ANY_WIDTH("k8.f32.tf32.tf32", "");
  } else if constexpr (std::is_same_v<T, F16> && TransposedB) {
    TILEWORK_ANY_WIDTH("k16.f32.f16.f16", ", 0, 1");
  } else if constexpr (std::is_same_v<T, F16>) {
    TILEWORK_ANY_WIDTH("k16.f32.f16.f16", ", 0, 0");
  } else if constexpr (TransposedB) {
    TILEWORK_ANY_WIDTH("k16.f32.bf16.bf16", ", 0, 1");
  } else {
    TILEWORK_ANY_WIDTH("k16.f32.bf16.bf16", ", 0, 0");
  }
}

}  // namespace tilework::cuda
