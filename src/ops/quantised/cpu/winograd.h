// Winograd's F(2x2, 3x3) in 16-bit integers, where it is exact.
#pragma once

#include "cpu/dispatch.h"
#include "ops/quantised/cpu/quantised_kernels.h"

namespace tilework::quantised {

inline constexpr int64_t kWinogradPoints = 16;

// Words of each point of some tiles.
struct Points {
  float* data;
  int64_t tile_step, point_step;
};

struct WinogradKernels {
  // Of one tile's 4x4 pixels, whose channels are even in number and fill a vector of i16.
  void (*transform_input)(const std::array<const std::byte*, kWinogradPoints>& pixels,
                          int64_t channels, const Encoding& x, const Points& to);

  // Of adjacent tiles, into two rows of 2 * tiles pixels. A pixel has from.tile_step sums.
  void (*transform_output)(const Points& from, int64_t tiles, float* sums);
};

TILEWORK_DECLARE_PER_ISA(extern const WinogradKernels kWinogradKernels;)

// Null if it cannot compute the layer, or would be slower than the plain product.
std::unique_ptr<Plan> plan_winograd(const Layer& layer, const cpu::Machine& machine);

}  // namespace tilework::quantised
