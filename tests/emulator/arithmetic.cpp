// Conversions and matrix instructions. Their layouts are those of the PTX manual's figures for
// ldmatrix and for mma.m16n8k16.
#include "cuda/instructions.cuh"
#include "threads.h"

namespace emulator {

// The manual leaves the rounding of a tensor core's sums open; this is the worst.
float round_toward_zero(double sum) {
  const auto nearest = static_cast<float>(sum);
  const bool beyond = std::abs(nearest) > std::abs(sum) && std::isfinite(nearest);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) - (beyond ? 1 : 0));
}

float widen_f16(uint16_t bits) {
  const uint32_t magnitude = (bits & 0x7fffU) << 13;
  const float value = magnitude >= 0x7c00U << 13 ? std::bit_cast<float>(magnitude | 0x7f800000U)
                                                 : std::bit_cast<float>(magnitude) * 0x1p112f;
  return (bits & 0x8000) != 0 ? -value : value;
}

uint16_t round_to_f16(float value) {
  if (std::isnan(value)) return 0x7fff;
  const uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::abs(value) >= 65520) return sign | 0x7c00;
  const int exponent = std::abs(value) < 0x1p-14f ? -14 : std::ilogb(value);
  const auto digits = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), 10 - exponent)));
  return sign | (((exponent + 14) << 10) + digits);
}

uint16_t round_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void load_matrices(uint32_t* to, const std::byte* row, bool transposed) {
  demand_shared(row);
  std::array<uint16_t, 8> mine;
  std::memcpy(mine.data(), row, sizeof mine);
  const auto* rows = exchange(mine);
  const unsigned group = lane() / 4, pair = lane() % 4 * 2;
  for (unsigned matrix = 0; matrix < 4; ++matrix, rows += 8) {
    const auto element = [&](unsigned column) -> uint32_t {
      return transposed ? rows[column][group] : rows[group][column];
    };
    to[matrix] = element(pair) | element(pair + 1) << 16;
  }
}

void multiply_matrices(float* sums, const uint32_t* a, std::array<uint32_t, 2> b, bool bf16) {
  struct Fragments {
    std::array<float, 8> a;
    std::array<float, 4> b;
  } mine;
  const auto element = [=](const uint32_t* words, unsigned i) {
    const auto bits = static_cast<uint16_t>(words[i / 2] >> i % 2 * 16);
    return bf16 ? std::bit_cast<float>(uint32_t{bits} << 16) : widen_f16(bits);
  };
  for (unsigned i = 0; i < 8; ++i) mine.a[i] = element(a, i);
  for (unsigned i = 0; i < 4; ++i) mine.b[i] = element(b.data(), i);
  const Fragments* lanes = exchange(mine);
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = lane() / 4 + i / 2 * 8, column = lane() % 4 * 2 + i % 2;
    double sum = sums[i];
    for (unsigned k = 0; k < 16; ++k) {
      sum += double{lanes[row % 8 * 4 + k % 8 / 2].a[k / 8 * 4 + row / 8 * 2 + k % 2]} *
             lanes[column * 4 + k % 8 / 2].b[k / 8 * 2 + k % 2];
    }
    sums[i] = round_toward_zero(sum);
  }
}

}  // namespace emulator
