// Replaces src/cuda/instructions.cuh, with each instruction as the PTX manual defines it.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <bit>

namespace emulator {

using Binder = std::function<std::function<void()>(const void* parameters)>;
void register_kernel(const void* kernel, Binder bind);
void await_prior_kernels();
std::byte* shared_memory();
const std::byte* in_block(const std::byte* shared, int rank);
void sync_warpgroup(int warpgroup);
void sync_cluster();
void copy_async(std::byte* to, const std::byte* from, int bytes, bool present);
void commit_copies();
void await_copies(int pending);
void load_matrices(uint32_t* to, const std::byte* row, bool transposed);
void multiply_matrices(float* sums, const uint32_t* a, std::array<uint32_t, 2> b, bool bf16);
float round_toward_zero(double sum);
float widen_f16(uint16_t bits);
uint16_t round_to_f16(float value);
uint16_t round_to_bf16(float value);

}  // namespace emulator

namespace tilework::cuda {

using emulator::await_prior_kernels, emulator::commit_copies, emulator::shared_memory;
using emulator::round_to_bf16, emulator::round_to_f16, emulator::widen_f16;

template <class Parameters>
const void* address_of(void (*kernel)(Parameters)) {
  const void* const address = reinterpret_cast<const void*>(kernel);
  emulator::register_kernel(address, [=](const void* parameters) {
    return [=, copy = *static_cast<const Parameters*>(parameters)] { kernel(copy); };
  });
  return address;
}

inline int fresh_thread_number() { return static_cast<int>(threadIdx.x); }

template <int Bytes = 16>
void copy_async(std::byte* to, const std::byte* from, bool present) {
  emulator::copy_async(to, from, Bytes, present);
}

template <class T>
T* opaque(T* pointer) {
  return pointer;
}

inline float maximum(float a, float b) {
  return std::isunordered(a, b) ? NAN : a > b || (a == b && std::signbit(b)) ? a : b;
}

inline float minimum(float a, float b) { return std::isunordered(a, b) ? NAN : -maximum(-a, -b); }

template <bool Bf16>
uint32_t round_pair(float first, float second) {
  const auto round = Bf16 ? round_to_bf16 : round_to_f16;
  return round(first) | uint32_t{round(second)} << 16;
}

template <bool Bf16>
uint32_t clamp_pair(uint32_t pair, uint32_t low, uint32_t high) {
  const auto clamp = [=](int shift) {
    const auto widen = [=](uint32_t word) {
      const auto bits = static_cast<uint16_t>(word >> shift);
      return Bf16 ? std::bit_cast<float>(uint32_t{bits} << 16) : widen_f16(bits);
    };
    return minimum(maximum(widen(pair), widen(low)), widen(high));
  };
  return round_pair<Bf16>(clamp(0), clamp(16));
}

template <class U>
uint32_t load_or_zero(const std::byte* from, bool present) {
  using Bits = std::conditional_t<sizeof(U) == 2, uint16_t, uint32_t>;
  return present ? *reinterpret_cast<const Bits*>(from) : 0;
}

template <class Word, size_t Count>
void store_words(std::byte* to, const std::array<Word, Count>& words, bool present) {
  struct alignas(sizeof words) Aligned {
    std::array<Word, Count> words;
  };
  if (present) *reinterpret_cast<Aligned*>(to) = {words};
}

template <int Pending>
void await_copies() {
  emulator::await_copies(Pending);
}

template <bool Transposed>
void load_matrices(uint32_t (&to)[4], const std::byte* row) {
  emulator::load_matrices(to, row, Transposed);
}

template <bool Bf16>
void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  emulator::multiply_matrices(sums, a, {b0, b1}, Bf16);
}

}  // namespace tilework::cuda
