#include "cpu/machine.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "core/error.h"

namespace tilework::cpu {
namespace {

constexpr std::array kIsaNames{"generic",     "avx2", "avx512",  "avx512_vnni",
                               "avx512_bf16", "neon", "neon_dot"};

#if defined(__x86_64__)
Isa widest_isa() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  // The builtins also check that the operating system saves the wide registers.
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (ecx & bit_F16C) != 0;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (!avx2) return Isa::kGeneric;
  if (!avx512) return Isa::kAvx2;
  if (!__builtin_cpu_supports("avx512vnni")) return Isa::kAvx512;
  return __builtin_cpu_supports("avx512bf16") ? Isa::kAvx512Bf16 : Isa::kAvx512Vnni;
}
#elif defined(__aarch64__)
Isa widest_isa() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? Isa::kNeonDot : Isa::kNeon; }
#else
Isa widest_isa() { return Isa::kGeneric; }
#endif

Isa capped(Isa widest) {
  const char* setting = std::getenv("TILEWORK_MAX_ISA");
  if (setting == nullptr || *setting == '\0') return widest;
  const auto* found = std::ranges::find(kIsaNames, std::string_view(setting));
  require(found != kIsaNames.end(), Status::kBadParam, "TILEWORK_MAX_ISA is ", quoted(setting),
          "; expected ", listed(kIsaNames, std::identity()));
  const auto cap = static_cast<Isa>(found - kIsaNames.begin());
  // A set of another architecture caps nothing.
  const bool comparable = cap == Isa::kGeneric || (cap >= Isa::kNeon) == (widest >= Isa::kNeon);
  return comparable ? std::min(cap, widest) : widest;
}

// Hypervisors report nothing, or the sum of caches that many cores share.
int64_t cache_bytes([[maybe_unused]] int level, int64_t least_kib, int64_t default_kib,
                    int64_t most_kib) {
  int64_t reported = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
  reported = sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE) / 1024;
#endif
  return 1024 * (reported > 0 ? std::clamp(reported, least_kib, most_kib) : default_kib);
}

}  // namespace

const char* name_of(Isa isa) { return kIsaNames[static_cast<size_t>(isa)]; }

Machine Machine::detect() {
  // Unlike a static's own guard, a once_flag is not left locked by a fork.
  static std::once_flag once;
  static Machine widest;
  std::call_once(once, [] {
    widest = {.isa = widest_isa(),
              .l2_bytes = cache_bytes(2, 256, 512, 2048),
              .l3_bytes = cache_bytes(3, 4096, 16384, 32768)};
#ifdef __x86_64__
    widest.is_intel = __builtin_cpu_is("intel");
#endif
  });
  Machine machine = widest;
  machine.isa = capped(machine.isa);
  return machine;
}

}  // namespace tilework::cpu
