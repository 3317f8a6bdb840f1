// The transforms of Winograd's F(4x4, 3x3): those of F(4, 3) down the columns, then along the rows.
#include "cpu/simd/float_formats.h"
#include "ops/conv2d/cpu/kernels.h"
#include "ops/conv2d/cpu/kernels/toom_cook.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using Transform = ToomCook<6>;

template <class Format, bool Edge>
[[gnu::flatten]] void transform_tile(const WinogradInput& arguments) {
  const WinogradInput in = arguments;
  const unsigned live_rows = (1U << in.rows.end) - (1U << in.rows.begin);
  for (int64_t v = 0; v < in.vectors; ++v) {
    Floats half[6][6];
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
      Transform::input(d, [&](int row, Floats value) { half[row][column] = value; });
    }
    float* out = in.transformed + v * kLanes;
#pragma GCC unroll 1
    for (int row = 0; row < 6; ++row, out += 6 * in.point_pitch) {
      Transform::input(half[row],
                       [&](int i, Floats value) { store(out + i * in.point_pitch, value); });
    }
  }
}

void transform_input(DataType type, const WinogradInput& in) {
  with_format(type, [&]<class Format>(Format) {
    const bool whole = in.rows.size() == 6 && in.columns.size() == 6;
    whole ? transform_tile<Format, false>(in) : transform_tile<Format, true>(in);
  });
}

template <int Row>
[[gnu::flatten]] void transform_filter_row(const float* taps, int64_t words, float* out,
                                           int64_t pitch) {
  for (const float* end = taps + words; taps < end; taps += kLanes, out += kLanes) {
    Floats g[3];
    TILEWORK_UNROLL
    for (int column = 0; column < 3; ++column) {
      const float* top = taps + column * words;
      g[column] = Transform::filter<Row>({load(top), load(top + 3 * words), load(top + 6 * words)});
    }
    Transform::each<6>([&]<int Point> { store(out + Point * pitch, Transform::filter<Point>(g)); });
  }
}

void transform_filter(const float* taps, int64_t words, int64_t row, float* out, int64_t pitch) {
  constexpr std::array kRows{transform_filter_row<0>, transform_filter_row<1>,
                             transform_filter_row<2>, transform_filter_row<3>,
                             transform_filter_row<4>, transform_filter_row<5>};
  kRows[row](taps, words, out, pitch);
}

[[gnu::flatten]] bool transform_output(const WinogradOutput& arguments) {
  const WinogradOutput in = arguments;
  OutputLine line(in.activation);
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
    const Floats bias = load(in.bias + v * kLanes);
    float* y = in.y + v * kLanes;
#pragma GCC unroll 1
    for (int row = 0; row < in.rows; ++row, y += in.row_pitch) {
      Floats values[4];
      Transform::output(half[row], values);
      TILEWORK_UNROLL
      for (int i = 0; i < 4; ++i) __builtin_prefetch(y + (8 + i) * in.column_pitch);
      line.write(values, bias, y, in.column_pitch, in.columns);
    }
  }
  return line.all_finite();
}

}  // namespace

constinit const WinogradKernels kWinograd{transform_input, transform_filter, transform_output};

}  // namespace tilework::conv2d::TILEWORK_ISA
