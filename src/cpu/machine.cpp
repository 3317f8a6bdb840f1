#include "cpu/machine.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/error.h"
#include "os/hardware.h"

namespace tilework::cpu {
namespace {

constexpr std::array kIsaNames{"generic",     "avx2", "avx512",  "avx512_vnni",
                               "avx512_bf16", "neon", "neon_dot"};

#if defined(__x86_64__)
struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// All zeros if the processor lacks it.
Leaf cpuid(unsigned leaf, unsigned subleaf = 0) {
  Leaf found;
  __get_cpuid_count(leaf, subleaf, &found.eax, &found.ebx, &found.ecx, &found.edx);
  return found;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

Isa widest_isa() {
  const Leaf extended = cpuid(7);
  if (!has_all(cpuid(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return Isa::kGeneric;
  // The registers that the operating system saves.
  constexpr unsigned kYmm = 0x06, kZmm = 0xe6;
  unsigned saved = 0, high = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
  if (!has_all(saved, kYmm) || !has_all(extended.ebx, bit_AVX2)) return Isa::kGeneric;
  if (!has_all(saved, kZmm) ||
      !has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    return Isa::kAvx2;
  if (!has_all(extended.ecx, bit_AVX512VNNI)) return Isa::kAvx512;
  const bool has_bf16 = extended.eax >= 1 && has_all(cpuid(7, 1).eax, bit_AVX512BF16);
  return has_bf16 ? Isa::kAvx512Bf16 : Isa::kAvx512Vnni;
}
#elif defined(__aarch64__)
Isa widest_isa() { return os::has_dot_products() ? Isa::kNeonDot : Isa::kNeon; }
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

// The widest that this build has, up to `isa`.
Isa within_build(Isa isa) {
  const auto has = [](std::string_view set) {
    return std::string_view(TILEWORK_INSTRUCTION_SETS).find(set) != std::string_view::npos;
  };
  const bool is_arm = isa >= Isa::kNeon;
  if (is_arm ? has("neon") : isa >= Isa::kAvx512 && has("avx512")) return isa;
  if (!is_arm && isa >= Isa::kAvx2 && has("avx2")) return Isa::kAvx2;
  require(has("generic"), Status::kBadDevice, "the instruction set is ", name_of(isa),
          ", and this build of Tilework has only " TILEWORK_INSTRUCTION_SETS);
  return Isa::kGeneric;
}

// Hypervisors report nothing, or the sum of caches that many cores share.
int64_t cache_bytes(int level, int64_t least_kib, int64_t default_kib, int64_t most_kib) {
  const int64_t reported = os::read_cache_bytes(level) / 1024;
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
    widest.is_intel = cpuid(0).ebx == signature_INTEL_ebx;
#endif
  });
  Machine machine = widest;
  machine.isa = within_build(capped(machine.isa));
  return machine;
}

}  // namespace tilework::cpu
