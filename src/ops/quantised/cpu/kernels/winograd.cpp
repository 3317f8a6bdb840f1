// The transforms of F(2x2, 3x3), in integers that may wrap on the way.
#include "ops/quantised/cpu/winograd.h"

#include "cpu/simd/simd.h"

namespace tilework::quantised::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

TILEWORK_INLINE std::array<Shorts, 4> to_points(Shorts a, Shorts b, Shorts c, Shorts d) {
  return {a - c, b + c, c - b, b - d};
}

[[maybe_unused]] [[gnu::flatten]] void transform_input(
    const std::array<const std::byte*, kWinogradPoints>& pixels, int64_t channels,
    const Encoding& x, const Points& given) {
  constexpr int64_t kChannels = int64_t{2} * kLanes;
  const Points to = given;
  const auto flip = broadcast<Shorts>(static_cast<uint16_t>(x.flip)),
             zeros = broadcast<Shorts>(static_cast<uint16_t>(4 * x.zero));
  for (int64_t next = 0; next < channels; next += kChannels) {
    const int64_t first = std::min(next, channels - kChannels);
    const auto read = [&](int pixel) {
      return load_widened<uint16_t, uint8_t>(pixels[pixel] + first) ^ flip;
    };
    std::array<Shorts, 4> across[4];
    TILEWORK_UNROLL
    for (int row = 0; row < 4; ++row)
      across[row] =
          to_points(read(4 * row), read(4 * row + 1), read(4 * row + 2), read(4 * row + 3));
    float* out = to.data + first / 2;
    TILEWORK_UNROLL
    for (int j = 0; j < 4; ++j) {
      auto down = to_points(across[0][j], across[1][j], across[2][j], across[3][j]);
      if (j == 1) down[1] -= zeros;  // the zero point cancels at every other point
      TILEWORK_UNROLL
      for (int i = 0; i < 4; ++i, out += to.point_step) store(out, down[i]);
    }
  }
}

[[maybe_unused]] [[gnu::flatten]] void transform_output(const Points& given, int64_t tiles,
                                                        float* sums) {
  const Points from = given;
  const int64_t width = from.tile_step;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    for (int64_t column = 0; column < width; column += kLanes) {
      const float* point = from.data + tile * width + column;
      Words down[2][4];
      TILEWORK_UNROLL
      for (int j = 0; j < 4; ++j, point += 4 * from.point_step) {
        const auto at = [&](int64_t i) { return load<Words>(point + i * from.point_step); };
        down[0][j] = at(0) + at(1) + at(2);
        down[1][j] = at(1) - at(2) - at(3);
      }
      TILEWORK_UNROLL
      for (int64_t i = 0; i < 2; ++i) {
        float* const out = sums + 2 * (i * tiles + tile) * width + column;
        store(out, as<Ints>(down[i][0] + down[i][1] + down[i][2]) >> 2);
        store(out + width, as<Ints>(down[i][1] - down[i][2] - down[i][3]) >> 2);
      }
    }
  }
}

constexpr WinogradKernels describe_winograd_kernels() noexcept {
  if constexpr (kPairsSaturate) return {transform_input, transform_output};
  return {};
}

}  // namespace

constinit const WinogradKernels kWinogradKernels = describe_winograd_kernels();

}  // namespace tilework::quantised::TILEWORK_ISA
