// What a CPU plan needs to know about the processor.
#pragma once

#include <cstdint>
#include <string_view>

namespace tilework::cpu {

// Each has all of those before it on its architecture.
enum class Isa : uint8_t { kGeneric, kAvx2, kAvx512, kAvx512Vnni, kAvx512Bf16, kNeon, kNeonDot };

const char* name_of(Isa isa);

struct Machine {
  Isa isa = Isa::kGeneric;
  int64_t l2_bytes = 0;  // of one core
  int64_t l3_bytes = 0;
  int threads = 1;
  bool is_intel = false;

  // For tests: when set, the algorithm of this name takes every problem that it can compute.
  std::string_view forced_algorithm;

  // The widest instruction set that the processor has and TILEWORK_MAX_ISA allows.
  static Machine detect();
};

}  // namespace tilework::cpu
