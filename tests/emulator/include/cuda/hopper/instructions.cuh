// Replaces src/cuda/hopper/instructions.cuh.
#pragma once

#include <cuda.h>

#include "cuda/hopper/matrix.h"
#include "cuda/instructions.cuh"
#include "cuda/numbers.cuh"

namespace emulator {

enum class Operands : uint8_t { kF16, kBf16, kTf32 };

uint32_t shared_address(const void* pointer);
void init_barrier(uint32_t barrier, int arrivals);
void arrive_expecting(uint32_t barrier, int bytes);
void hold_for_copies(uint32_t barrier);
void await_phase(uint32_t barrier, int parity);
void load_box(uint32_t to, const CUtensorMap& map, uint32_t barrier, int i, int j, int k);
void load_pixels(uint32_t to, const CUtensorMap& map, uint32_t barrier, int channel, int column,
                 int row, int sample, uint16_t right, uint16_t down);
void store_matrices(std::byte* row, const uint32_t* from, bool transposed);
void multiply_tiles(float* sums, int count, uint32_t a, uint32_t b, bool keeps, Operands type,
                    bool transposed);
void commit_products();
void await_products(int pending);

}  // namespace emulator

namespace tilework::cuda {

using emulator::arrive_expecting, emulator::await_phase, emulator::hold_for_copies;
using emulator::commit_products, emulator::init_barrier, emulator::shared_address;
using emulator::in_block, emulator::sync_cluster, emulator::sync_warpgroup;
using emulator::load_box, emulator::load_pixels;

// What concerns only registers, caches and proxies does nothing here.
template <int Count>
void raise_register_limit() {}
template <int Count>
void lower_register_limit() {}
template <int Count>
void pin(float (& /*sums*/)[Count]) {}
inline void fence_async_proxy() {}
inline void prefetch_map(const CUtensorMap& /*map*/) {}
inline void begin_products() {}

inline void arrive(uint32_t barrier) { arrive_expecting(barrier, 0); }

template <bool Transposed>
void store_matrices(std::byte* row, const uint32_t (&from)[4]) {
  emulator::store_matrices(row, from, Transposed);
}

template <int Pending>
void await_products() {
  emulator::await_products(Pending);
}

template <class T, bool TransposedB, int Count>
void multiply_tiles(float* sums, uint32_t a, uint32_t b, uint32_t keeps) {
  using enum emulator::Operands;
  const auto type = std::is_same_v<T, float> ? kTf32 : std::is_same_v<T, F16> ? kF16 : kBf16;
  emulator::multiply_tiles(sums, Count, a, b, keeps != 0, type, TransposedB);
}

}  // namespace tilework::cuda
