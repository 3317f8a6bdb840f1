// Products that are bound by reading their large side. Each kernel reads several of its rows side
// by side, since one stream does not keep enough loads in flight to fill the memory's bandwidth.
#include "cpu/gemm/streams.h"

#include <algorithm>

#include "cpu/simd/float_formats.h"

namespace tilework::cpu::gemm::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;
using Quad = Vector<float, 4>;

constexpr int kDotRows = 4;                         // of `many`, whose totals fill a Quad
constexpr int kMostFew = kRegisters == 32 ? 4 : 2;  // rows of `few` against them
constexpr int kStrip = 8;                           // rows of `many` that are scaled together
constexpr int64_t kAhead = 512;                     // bytes that each stream is prefetched by

// Within each run of four lanes: lanes First and First + 2 of a, and then the same of b.
template <size_t First>
constexpr size_t every_other_in_quads(size_t lane) {
  return lane / 4 * 4 + lane % 2 * 2 + First + lane % 4 / 2 * kLanes;
}

template <size_t Lanes>
TILEWORK_INLINE Quad add_quads(Vector<float, Lanes> v) {
  if constexpr (Lanes == 4) {
    return v;
  } else {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return add_quads<Lanes / 2>(__builtin_shufflevector(v, v, I...) +
                                  __builtin_shufflevector(v, v, (Lanes / 2 + I)...));
    }(std::make_index_sequence<Lanes / 2>());
  }
}

// The sum of each vector's lanes.
TILEWORK_INLINE Quad totals_of(const Floats (&v)[kDotRows]) {
  const auto add_pairs = [](Floats a, Floats b) {
    return shuffle<every_other_in_quads<0>>(a, b) + shuffle<every_other_in_quads<1>>(a, b);
  };
  return add_quads<kLanes>(add_pairs(add_pairs(v[0], v[1]), add_pairs(v[2], v[3])));
}

template <class Format, int Few>
[[gnu::flatten]] void dot_tile(const Streams& in, int64_t i, int64_t j) {
  const int64_t live = std::min<int64_t>(kDotRows, in.many_count - j);
  const float* const few = in.few + i * in.few_pitch;
  const std::byte* many[kDotRows];
  TILEWORK_UNROLL
  for (int64_t row = 0; row < kDotRows; ++row)
    many[row] = in.many + (j + std::min(row, live - 1)) * in.many_stride;

  Floats sums[Few][kDotRows] = {};
  const auto step = [&](int64_t k, auto... count) {
    Floats values[kDotRows];
    TILEWORK_UNROLL
    for (int row = 0; row < kDotRows; ++row) {
      __builtin_prefetch(many[row] + k * Format::kBytes + kAhead);
      values[row] = Format::read(many[row] + k * Format::kBytes, count...);
    }
    TILEWORK_UNROLL
    for (int64_t f = 0; f < Few; ++f) {
      const Floats factor =
          F32Format::read(reinterpret_cast<const std::byte*>(few + f * in.few_pitch + k), count...);
      TILEWORK_UNROLL
      for (int row = 0; row < kDotRows; ++row)
        sums[f][row] = accumulate(factor, values[row], sums[f][row]);
    }
  };
  int64_t k = 0;
  for (const int64_t depth = in.depth; k + kLanes <= depth; k += kLanes) step(k);
  if (k < in.depth) step(k, in.depth - k);

  TILEWORK_UNROLL
  for (int64_t f = 0; f < Few; ++f) {
    const Quad totals = totals_of(sums[f]);
    float* const out = in.sums + (i + f) * in.few_step + j * in.many_step;
    if (live == kDotRows && in.many_step == 1) {
      store(out, load<Quad>(out) + totals);
    } else {
      for (int64_t row = 0; row < live; ++row) out[row * in.many_step] += totals[row];
    }
  }
}

template <class Format, int Few = kMostFew>
void dot_tiles(const Streams& in, int64_t i, int64_t j) {
  for (; i + Few <= in.few_count; i += Few) dot_tile<Format, Few>(in, i, j);
  if constexpr (Few > 1) dot_tiles<Format, Few / 2>(in, i, j);
}

// Adds Rows rows of `many`, from k on.
template <class Format, int Rows>
[[gnu::flatten]] void scale_strip(const Streams& arguments, int64_t k) {
  const Streams in = arguments;
  const int64_t width = in.many_count * Format::kBytes, lead = std::min(kAhead, width);
  const auto step = [&]<int64_t Vectors>(std::integral_constant<int64_t, Vectors>, int64_t j,
                                         auto... count) {
    const std::byte* from = in.many + k * in.many_stride + j * Format::kBytes;
    // What follows the rows' ends is another block's, so there the next strip is fetched.
    const int64_t ahead =
        j * Format::kBytes + lead < width ? lead : lead - width + Rows * in.many_stride;
    Floats values[Rows][Vectors];
    TILEWORK_UNROLL
    for (int row = 0; row < Rows; ++row, from += in.many_stride) {
      TILEWORK_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) {
        __builtin_prefetch(from + v * kLanes * Format::kBytes + ahead);
        values[row][v] = Format::read(from + v * kLanes * Format::kBytes, count...);
      }
    }
    for (int64_t i = 0; i < in.few_count; ++i) {
      const float* const factors = in.few + i * in.few_pitch + k;
      Floats sums[Vectors];
      TILEWORK_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Floats factor = broadcast(factors[row]);
        TILEWORK_UNROLL
        for (int64_t v = 0; v < Vectors; ++v)
          sums[v] =
              row == 0 ? values[row][v] * factor : multiply_add(values[row][v], factor, sums[v]);
      }
      float* const out = in.sums + i * in.few_step + j;
      TILEWORK_UNROLL
      for (int64_t v = 0; v < Vectors; ++v)
        store(out + v * kLanes, load(out + v * kLanes) + sums[v]);
    }
  };
  constexpr std::integral_constant<int64_t, kRegisters / 16> kWide;  // vectors that share a factor
  constexpr std::integral_constant<int64_t, 1> kOne;
  int64_t j = 0;
  for (; j + kWide * kLanes <= in.many_count; j += kWide * kLanes) step(kWide, j);
  for (; j + kLanes <= in.many_count; j += kLanes) step(kOne, j);
  if (j < in.many_count) step(kOne, j, in.many_count - j);
}

}  // namespace

void add_dots(const Streams& in) {
  with_format(in.type, [&]<class Format>(Format) {
    for (int64_t j = 0; j < in.many_count; j += kDotRows) dot_tiles<Format>(in, 0, j);
  });
}

void add_scaled_rows(const Streams& in) {
  with_format(in.type, [&]<class Format>(Format) {
    int64_t k = 0;
    for (; k + kStrip <= in.depth; k += kStrip) scale_strip<Format, kStrip>(in, k);
    for (; k < in.depth; ++k) scale_strip<Format, 1>(in, k);
  });
}

}  // namespace tilework::cpu::gemm::TILEWORK_ISA
