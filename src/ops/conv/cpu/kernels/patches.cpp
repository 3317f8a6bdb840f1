// Gathers patches of 16-bit elements. Masked loads leave zeros for the padding, and after each run,
// where the next run then overwrites them.
#include "cpu/simd/simd.h"
#include "ops/conv/cpu/conv2d_kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class V>
void gather_patches_by(const Patches& patches) {
  constexpr int64_t kElements = sizeof(V) / 2;
  const auto bits_of = [](Range lanes) {
    const Range inside = lanes.clipped(kElements);
    return static_cast<uint32_t>((uint64_t{1} << inside.end) - (uint64_t{1} << inside.begin));
  };
  const Patches in = patches;
  for (int64_t tap = 0; tap < in.taps; ++tap) {
    const bool is_live = tap >= in.live_taps.begin && tap < in.live_taps.end;
    const std::byte* const row = in.x + (is_live ? tap - in.live_taps.begin : 0) * in.tap_stride;
    for (int64_t first = 0; first < in.run; first += kElements) {
      std::byte* const to = reinterpret_cast<std::byte*>(in.to) + 2 * (tap * in.run + first);
      const uint32_t run = is_live ? bits_of({0, in.run - first}) : 0;
      const auto origin = [&](int64_t i) { return in.start + i * in.step + first; };
      const auto move = [&](int64_t i, uint32_t lanes) {
        store(to + 4 * i * in.pitch, load_shorts<V>(row + 2 * origin(i), lanes));
      };
      const auto at_edge = [&](int64_t i) {
        move(i, run & bits_of({-origin(i), in.row_length - origin(i)}));
      };
      for (int64_t i = 0; i < in.interior.begin; ++i) at_edge(i);
#pragma GCC unroll 4
      for (int64_t i = in.interior.begin; i < in.interior.end; ++i) move(i, run);
      for (int64_t i = in.interior.end; i < in.count; ++i) at_edge(i);
    }
  }
}

}  // namespace

void gather_patches(const Patches& patches) {
  // Narrower moves straddle fewer cache lines.
  if constexpr (kHasPairDot)
    (patches.run < kLanes ? gather_patches_by<Halves> : gather_patches_by<Shorts>)(patches);
}

}  // namespace tilework::conv2d::TILEWORK_ISA
