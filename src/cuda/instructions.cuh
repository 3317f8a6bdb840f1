// Every instruction that kernels need beyond C++ and CUDA's built-ins, for compute capability 8.0.
// The tests' emulator replaces this file.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilework::cuda {

// A kernel as the runtime names it.
template <class Parameters>
const void* address_of(void (*kernel)(Parameters)) {
  return reinterpret_cast<const void*>(kernel);
}

// Waits until the kernels ahead in the stream have ended, and lets the next one start and come this
// far. From compute capability 9.0 on, that hides most of a launch's latency.
__device__ inline void await_prior_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
}

// The block's dynamic shared memory, aligned to 1024 bytes.
__device__ inline std::byte* shared_memory() {
  extern __shared__ __align__(1024) std::byte memory[];
  return memory;
}

// Hides where a pointer came from. The compiler then keeps it rather than working it out again in a
// loop, and leaves an array that it points to in local memory.
template <class T>
__device__ T* opaque(T* pointer) {
  asm volatile("" : "+l"(pointer));
  return pointer;
}

// threadIdx.x, read anew. What depends on it is then worked out where it is used, and does not
// fill registers from before every enclosing loop.
__device__ inline int fresh_thread_number() {
  int number;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
  return number & 1023;
}

__device__ inline float widen_f16(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline uint16_t round_to_f16(float value) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

__device__ inline uint16_t round_to_bf16(float value) {
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// Two 16-bit floats in a word, the first in its lower half.
template <bool Bf16>
__device__ uint32_t round_pair(float first, float second) {
  uint32_t pair;
  if constexpr (Bf16) {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  }
  return pair;
}

// NaN stays NaN.
template <bool Bf16>
__device__ uint32_t clamp_pair(uint32_t pair, uint32_t low, uint32_t high) {
  if constexpr (Bf16) {
    asm("max.NaN.bf16x2 %0, %0, %1; min.NaN.bf16x2 %0, %0, %2;" : "+r"(pair) : "r"(low), "r"(high));
  } else {
    asm("max.NaN.f16x2 %0, %0, %1; min.NaN.f16x2 %0, %0, %2;" : "+r"(pair) : "r"(low), "r"(high));
  }
  return pair;
}

// NaN if either is.
__device__ inline float maximum(float a, float b) {
  float larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
  return larger;
}

__device__ inline float minimum(float a, float b) {
  float smaller;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(smaller) : "f"(a), "f"(b));
  return smaller;
}

// One predicated load, of 16 or 32 bits of global memory.
template <class U>
__device__ uint32_t load_or_zero(const std::byte* from, bool present) {
  uint32_t value = 0;
#define TILEWORK_LOAD(type)                                                              \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global." type " %0, [%1]; }" \
               : "+r"(value)                                                             \
               : "l"(__cvta_generic_to_global(from)), "r"(static_cast<uint32_t>(present)))
  if constexpr (sizeof(U) == 2) {
    TILEWORK_LOAD("u16");
  } else {
    TILEWORK_LOAD("u32");
  }
#undef TILEWORK_LOAD
  return value;
}

// One predicated store to global memory, of 16 bits or of 1, 2 or 4 words.
template <class Word, size_t Count>
__device__ void store_words(std::byte* to, const std::array<Word, Count>& words, bool present) {
#define TILEWORK_STORE(type, names, ...)                                                  \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p st.global." type " [%0], " names \
               "; }" ::"l"(__cvta_generic_to_global(to)),                                 \
               "r"(static_cast<uint32_t>(present)), __VA_ARGS__)
  if constexpr (sizeof(Word) == 2) {
    TILEWORK_STORE("b16", "%2", "h"(words[0]));
  } else if constexpr (Count == 1) {
    TILEWORK_STORE("b32", "%2", "r"(words[0]));
  } else if constexpr (Count == 2) {
    TILEWORK_STORE("v2.b32", "{%2, %3}", "r"(words[0]), "r"(words[1]));
  } else {
    TILEWORK_STORE("v4.b32", "{%2, %3, %4, %5}", "r"(words[0]), "r"(words[1]), "r"(words[2]),
                   "r"(words[3]));
  }
#undef TILEWORK_STORE
}

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts a copy of 4, 8 or 16 aligned bytes from global to shared memory. Unless `present`, it
// reads nothing and writes zeros.
template <int Bytes = 16>
__device__ void copy_async(std::byte* to, const std::byte* from, bool present) {
#define TILEWORK_COPY(cache)                                                                     \
  asm volatile("cp.async." cache ".shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)), \
               "l"(__cvta_generic_to_global(from)), "n"(Bytes), "r"(present ? Bytes : 0)         \
               : "memory")
  if constexpr (Bytes == 16) {
    TILEWORK_COPY("cg");
  } else {
    TILEWORK_COPY("ca");
  }
#undef TILEWORK_COPY
}

// Closes a group of this thread's copies.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's groups but the latest `Pending`.
template <int Pending>
__device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// A warp loads four 8 x 8 matrices of 16-bit elements. Lane l names row l % 8 of matrix l / 8, and
// gets elements 2 (l % 4) and the next of row l / 4 of each, after any transposition.
template <bool Transposed>
__device__ inline void load_matrices(uint32_t (&to)[4], const std::byte* row) {
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

// A warp adds a[16][16] times b[8][16] transposed to sums[16][8]. All are 8 x 8 matrices laid out
// as above: a's in the order top left, bottom left, top right, bottom right; b's left, right; and
// the sums' top, bottom.
template <bool Bf16>
__device__ inline void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                         uint32_t b1) {
#define TILEWORK_MMA(type)                                                            \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (Bf16) {
    TILEWORK_MMA("bf16");
  } else {
    TILEWORK_MMA("f16");
  }
#undef TILEWORK_MMA
}

}  // namespace tilework::cuda
