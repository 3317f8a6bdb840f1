// The transforms of Winograd's F(4x4, 3x3): those of F(4, 3) down the columns, then along the rows.
#include "cpu/gemm/kernels/prefetch.h"
#include "cpu/simd/float_formats.h"
#include "ops/conv/cpu/conv2d_kernels.h"
#include "ops/conv/cpu/kernels/tile_outputs.h"
#include "ops/conv/cpu/kernels/toom_cook.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using Transform = ToomCook<6>;

template <class Format, bool Edge>
[[gnu::flatten]] Magnitudes transform_tile(const WinogradInput& arguments) {
  const WinogradInput in = arguments;
  const unsigned live_rows = (1U << in.rows.end) - (1U << in.rows.begin);
  LaneMagnitudes sizes;
  for (int64_t v = 0; v * kLanes < in.channels; ++v) {
    Floats half[6][6];
    Ints largest{};
    const std::byte* top = in.x + v * kLanes * Format::kBytes;
#pragma GCC unroll 1
    for (int column = 0; column < 6; ++column, top += in.column_stride) {
      const unsigned live = column >= in.columns.begin && column < in.columns.end ? live_rows : 0;
      Floats d[6];
      TILEWORK_UNROLL
      for (int row = 0; row < 6; ++row) {
        d[row] =
            !Edge || (live >> row & 1) != 0 ? Format::read(top + row * in.row_stride) : Floats{};
      }
      largest = largest_of(d, largest);
      Transform::input(d, [&](int row, Floats value) { half[row][column] = value; });
    }
    float* out = in.transformed + v * in.vector_pitch;
#pragma GCC unroll 1
    for (int row = 0; row < 6; ++row, out += 6 * in.point_pitch) {
      Transform::input(half[row],
                       [&](int i, Floats value) { store(out + i * in.point_pitch, value); });
    }
    const Ints live = lane_numbers() < static_cast<int32_t>(in.channels - v * kLanes);
    sizes.include(as<Floats>(largest & live));
  }
  return sizes.total();
}

Magnitudes transform_input(DataType type, const WinogradInput& in) {
  return with_format(type, [&]<class Format>(Format) {
    const bool whole = in.rows.size() == 6 && in.columns.size() == 6;
    return whole ? transform_tile<Format, false>(in) : transform_tile<Format, true>(in);
  });
}

// Hands the six points of one row to put(point, value). Taps lie `words` apart.
template <int Row, class Put>
TILEWORK_INLINE void filter_row(const float* taps, int64_t words, const Put& put) {
  Floats g[3];
  TILEWORK_UNROLL
  for (int column = 0; column < 3; ++column) {
    const float* top = taps + column * words;
    g[column] = Transform::filter<Row>({load(top), load(top + 3 * words), load(top + 6 * words)});
  }
  Transform::each<6>(
      [&]<int Point>() __attribute__((always_inline)) { put(Point, Transform::filter<Point>(g)); });
}

template <int Row>
[[gnu::flatten]] void transform_filter_row(const float* taps, int64_t words, float* out,
                                           int64_t pitch) {
  for (const float* end = taps + words; taps < end; taps += kLanes, out += kLanes)
    filter_row<Row>(taps, words,
                    [&](int64_t point, Floats value) { store(out + point * pitch, value); });
}

void transform_filter(const float* taps, int64_t words, int64_t row, float* out, int64_t pitch) {
  constexpr std::array kRows{transform_filter_row<0>, transform_filter_row<1>,
                             transform_filter_row<2>, transform_filter_row<3>,
                             transform_filter_row<4>, transform_filter_row<5>};
  kRows[row](taps, words, out, pitch);
}

// One row of points for one vector of outputs: 24 sums. Each step prefetches its share of a chunk.
template <int64_t Row>
[[gnu::flatten]] void multiply_row(const FourTiles& in, int64_t column, gemm::Lookahead& upcoming) {
  constexpr int64_t kPointPitch = FourTiles::kCount * kLanes;
  Floats sums[6][FourTiles::kCount] = {};
  const int64_t width = in.width, words = in.channels.size() * width;
  const float* taps = in.taps + column;
  gemm::Lookahead ahead = upcoming;
  for (int64_t channel = in.channels.begin; channel < in.channels.end;) {
    const int64_t count = std::min(in.channels.end - channel, kLanes - channel % kLanes);
    const float* inputs =
        in.inputs + (channel / kLanes * 36 + Row * 6) * kPointPitch + channel % kLanes;
    channel += count;
    for (const float* end = inputs + count; inputs < end; ++inputs, taps += width) {
      gemm::TILEWORK_ISA::prefetch<128>(ahead);
      keep(taps);
      filter_row<Row>(taps, words,
                      [&](int64_t point, Floats weights) __attribute__((always_inline)) {
                        TILEWORK_UNROLL
                        for (int64_t tile = 0; tile < FourTiles::kCount; ++tile) {
                          sums[point][tile] =
                              multiply_add(broadcast(inputs[point * kPointPitch + tile * kLanes]),
                                           weights, sums[point][tile]);
                        }
                      });
    }
  }
  upcoming = ahead;
  float* out = in.products + Row * 6 * in.point_pitch + column;
  const bool adds = in.channels.begin > 0;
  TILEWORK_UNROLL
  for (int point = 0; point < 6; ++point, out += in.point_pitch) {
    keep(out);
    TILEWORK_UNROLL
    for (int64_t tile = 0; tile < FourTiles::kCount; ++tile) {
      float* const to = out + tile * width;
      store(to, adds ? sums[point][tile] + load(to) : sums[point][tile]);
    }
  }
}

[[maybe_unused]] void multiply_four(const FourTiles& in) {
  gemm::Lookahead ahead = in.ahead;
  for (int64_t column = 0; column < in.width; column += kLanes)
    Transform::each<6>([&]<int Row> { multiply_row<Row>(in, column, ahead); });
}

[[gnu::flatten]] bool transform_output(const WinogradOutput& arguments) {
  const WinogradOutput in = arguments;
  for (int64_t v = 0; v < in.vectors; ++v) {
    Floats half[4][6];
    const float* top = in.products + v * kLanes;
#pragma GCC unroll 1
    for (int column = 0; column < 6; ++column, top += in.point_pitch) {
      Floats m[6];
      TILEWORK_UNROLL
      for (int64_t row = 0; row < 6; ++row) m[row] = load(top + row * 6 * in.point_pitch);
      Floats values[4];
      Transform::output(m, values);
      TILEWORK_UNROLL
      for (int row = 0; row < 4; ++row) half[row][column] = values[row];
    }
    TileOutputs outputs(in.panel, v * kLanes);
    float* y = in.y + v * kLanes;
#pragma GCC unroll 1
    for (int row = 0; row < in.rows; ++row, y += in.row_pitch) {
      Floats values[4];
      Transform::output(half[row], values);
      TILEWORK_UNROLL
      for (int i = 0; i < 4; ++i) __builtin_prefetch(y + (8 + i) * in.column_pitch);
      outputs.write(values, in.activation, y, in.column_pitch, in.columns);
    }
    if (!outputs.is_in_doubt(in.input_size)) [[likely]]
      continue;
#pragma GCC unroll 1
    for (int row = 0; row < in.rows; ++row) {
      Floats values[4];
      Transform::output(half[row], values);
#pragma GCC unroll 1
      for (int i = 0; i < in.columns; ++i) {
        if (!outputs.confirm(values[i], in.top + row, in.left + i)) return false;
      }
    }
  }
  return true;
}

}  // namespace

constinit const WinogradKernels kWinograd{transform_input, transform_filter, transform_output,
                                          kLanes == 16 ? multiply_four : nullptr};

}  // namespace tilework::conv2d::TILEWORK_ISA
