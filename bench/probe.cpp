// What this machine can do at best: arithmetic in registers, and streaming through memory.
// The benchmark compiles this for the processor that it runs on.
#include <omp.h>

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace {

#if defined(__AVX512F__)
constexpr int64_t kBytes = 64;
#elif defined(__AVX__)
constexpr int64_t kBytes = 32;
#else
constexpr int64_t kBytes = 16;
#endif
using Floats [[gnu::vector_size(kBytes)]] = float;
using Words [[gnu::vector_size(kBytes), gnu::may_alias]] = uint32_t;

template <class Step>
double spin(int64_t steps, double operations_per_lane, Step step) {
  constexpr int kChains = 12;
  double operations = 0;
#pragma omp parallel reduction(+ : operations)
  {
    const volatile float seed = 0.5f;
    const Floats factor = Floats{} + seed;
    Floats sums[kChains];
    for (Floats& sum : sums) sum = Floats{} + seed;
    for (int64_t i = 0; i < steps; ++i) {
#pragma GCC unroll 12
      for (Floats& sum : sums) sum = step(sum, factor);
    }
    [[maybe_unused]] volatile float sink = 0;
    for (const Floats& sum : sums) sink = sum[0] + sum[kBytes / 4 - 1];
    operations = static_cast<double>(steps * kChains * kBytes) / 4 * operations_per_lane;
  }
  return operations;
}

}  // namespace

// Both return the operations that they did.
extern "C" double multiply_add(int64_t steps) {
  return spin(steps, 2, [](Floats sum, Floats factor) { return sum * factor + factor; });
}

extern "C" double bf16_dot(int64_t steps) {
#ifdef __AVX512BF16__
  return spin(steps, 4, [](Floats sum, Floats factor) -> Floats {
    return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(factor),
                            reinterpret_cast<__m512bh>(factor));
  });
#else
  return multiply_add(steps);
#endif
}

// Both take memory that is aligned to 64 bytes. Non-temporal stores skip reading the destination.
extern "C" void copy(Words* to, const Words* from, int64_t bytes, int non_temporal) {
#pragma omp parallel for schedule(static)
  for (int64_t i = 0; i < bytes / kBytes; ++i) {
    const Words value = from[i] + 1;
#if defined(__AVX__)
    if (non_temporal != 0) {
      asm volatile("vmovntdq %1, %0" : "=m"(to[i]) : "v"(value));
      continue;
    }
#endif
    to[i] = value;
  }
  static_cast<void>(non_temporal);
}

extern "C" uint32_t read_all(const Words* from, int64_t bytes) {
  uint32_t total = 0;
#pragma omp parallel reduction(^ : total)
  {
    Words sum{};
#pragma omp for schedule(static)
    for (int64_t i = 0; i < bytes / kBytes; ++i) sum ^= from[i];
    for (int lane = 0; lane < kBytes / 4; ++lane) total ^= sum[lane];
  }
  return total;
}
