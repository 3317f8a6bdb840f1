// A thread's floating-point settings: its rounding, and whether it flushes subnormals to zero.
#pragma once

#include <cstdint>

namespace tilework::cpu {

#if defined(__x86_64__)
inline uint64_t float_mode() {
  constexpr uint32_t kExceptionFlags = 0x3f;
  return __builtin_ia32_stmxcsr() & ~kExceptionFlags;
}
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#elif defined(__aarch64__)
inline uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
inline uint64_t float_mode() { return 0; }
inline void set_float_mode(uint64_t /*mode*/) {}
#endif

}  // namespace tilework::cpu
