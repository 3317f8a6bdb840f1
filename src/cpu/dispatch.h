// Kernel sources are compiled once for each instruction set, each time into that set's namespace.
// These macros declare and choose among the copies of a function.
#pragma once

#include "cpu/machine.h"

// A build that leaves a set out names another in its place, which Machine::detect never gives.
#ifndef TILEWORK_KERNELS_GENERIC
#define TILEWORK_KERNELS_GENERIC generic
#endif
#ifndef TILEWORK_KERNELS_AVX2
#define TILEWORK_KERNELS_AVX2 avx2
#endif
#ifndef TILEWORK_KERNELS_AVX512
#define TILEWORK_KERNELS_AVX512 avx512
#endif
#ifndef TILEWORK_KERNELS_NEON
#define TILEWORK_KERNELS_NEON neon
#endif

#if defined(__x86_64__)
#define TILEWORK_DECLARE_PER_ISA(...) \
  namespace generic {                 \
  __VA_ARGS__                         \
  }                                   \
  namespace avx2 {                    \
  __VA_ARGS__                         \
  }                                   \
  namespace avx512 {                  \
  __VA_ARGS__                         \
  }
#define TILEWORK_FOR_ISA(isa, function)                                         \
  ((isa) == ::tilework::cpu::Isa::kGeneric ? TILEWORK_KERNELS_GENERIC::function \
   : (isa) == ::tilework::cpu::Isa::kAvx2  ? TILEWORK_KERNELS_AVX2::function    \
                                           : TILEWORK_KERNELS_AVX512::function)
#elif defined(__aarch64__)
#define TILEWORK_DECLARE_PER_ISA(...) \
  namespace generic {                 \
  __VA_ARGS__                         \
  }                                   \
  namespace neon {                    \
  __VA_ARGS__                         \
  }
#define TILEWORK_FOR_ISA(isa, function)                                         \
  ((isa) == ::tilework::cpu::Isa::kGeneric ? TILEWORK_KERNELS_GENERIC::function \
                                           : TILEWORK_KERNELS_NEON::function)
#else
#define TILEWORK_DECLARE_PER_ISA(...) \
  namespace generic {                 \
  __VA_ARGS__                         \
  }
#define TILEWORK_FOR_ISA(isa, function) generic::function
#endif
