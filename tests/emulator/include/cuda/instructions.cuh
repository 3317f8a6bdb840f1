// Replaces src/cuda/instructions.cuh, with each instruction as the PTX manual defines it.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <bit>

namespace emulator {

using Binder = std::function<std::function<void()>(const void* parameters)>;
void register_kernel(const void* kernel, Binder bind);
std::byte* shared_memory();
void copy_async(std::byte* to, const std::byte* from, bool present);
void commit_copies();
void await_copies(int pending);
void load_matrices(uint32_t* to, const std::byte* row, bool transposed);
void multiply_matrices(float* sums, const uint32_t* a, std::array<uint32_t, 2> b, bool bf16);
float widen_f16(uint16_t bits);
uint16_t round_to_f16(float value);
uint16_t round_to_bf16(float value);

}  // namespace emulator

namespace tilework::cuda {

using emulator::commit_copies, emulator::copy_async, emulator::shared_memory;
using emulator::round_to_bf16, emulator::round_to_f16, emulator::widen_f16;

template <class Parameters>
const void* address_of(void (*kernel)(Parameters)) {
  const void* const address = reinterpret_cast<const void*>(kernel);
  emulator::register_kernel(address, [=](const void* parameters) {
    return [=, copy = *static_cast<const Parameters*>(parameters)] { kernel(copy); };
  });
  return address;
}

template <class T>
T* opaque(T* pointer) {
  return pointer;
}

inline float maximum(float a, float b) {
  return std::isunordered(a, b) ? NAN : a > b || (a == b && std::signbit(b)) ? a : b;
}

inline float minimum(float a, float b) { return std::isunordered(a, b) ? NAN : -maximum(-a, -b); }

template <class U>
uint32_t load_or_zero(const std::byte* from, bool present) {
  using Bits = std::conditional_t<sizeof(U) == 2, uint16_t, uint32_t>;
  return present ? *reinterpret_cast<const Bits*>(from) : 0;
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
