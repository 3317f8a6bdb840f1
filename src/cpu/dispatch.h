// Kernel sources are compiled once for each instruction set, each time into that set's namespace.
// These macros declare and choose among the copies of a function.
#pragma once

#include "cpu/machine.h"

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
#define TILEWORK_FOR_ISA(isa, function)                        \
  ((isa) == ::tilework::cpu::Isa::kGeneric ? generic::function \
   : (isa) == ::tilework::cpu::Isa::kAvx2  ? avx2::function    \
                                           : avx512::function)
#elif defined(__aarch64__)
#define TILEWORK_DECLARE_PER_ISA(...) \
  namespace generic {                 \
  __VA_ARGS__                         \
  }                                   \
  namespace neon {                    \
  __VA_ARGS__                         \
  }
#define TILEWORK_FOR_ISA(isa, function) \
  ((isa) == ::tilework::cpu::Isa::kGeneric ? generic::function : neon::function)
#else
#define TILEWORK_DECLARE_PER_ISA(...) \
  namespace generic {                 \
  __VA_ARGS__                         \
  }
#define TILEWORK_FOR_ISA(isa, function) generic::function
#endif
