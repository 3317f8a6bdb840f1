// The transforms of Winograd's F(4x4, 3x3), with one channel in each lane.
//
// The interpolation points are 0, +-a, +-b and infinity. With a = 5/8 and b = 3/2 the rounding
// error is a fraction of what the textbook's 1 and 2 give, and an FMA makes any constant free. The
// Lagrange denominators sit in the output transform, since the filter's may run on every call.
#include "cpu/simd/float_formats.h"
#include "ops/conv2d/cpu/kernels.h"

namespace tilework::conv2d::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr double kA = 0.625;
constexpr double kB = 1.5;
constexpr double kAA = kA * kA;
constexpr double kBB = kB * kB;

TILEWORK_INLINE Floats times(double factor, Floats v) { return static_cast<float>(factor) * v; }
TILEWORK_INLINE Floats add_times(Floats sum, double factor, Floats v) {
  return multiply_add(broadcast(static_cast<float>(factor)), v, sum);
}

// Each one-dimensional transform hands value i of its result to put(i, value).

template <class Put>
TILEWORK_INLINE void input_line(const Floats (&d)[6], const Put& put) {
  put(0, add_times(add_times(d[4], -(kAA + kBB), d[2]), kAA * kBB, d[0]));
  const Floats even_a = add_times(d[4], -kBB, d[2]);
  const Floats odd_a = add_times(d[3], -kBB, d[1]);
  put(1, add_times(even_a, kA, odd_a));
  put(2, add_times(even_a, -kA, odd_a));
  const Floats even_b = add_times(d[4], -kAA, d[2]);
  const Floats odd_b = add_times(d[3], -kAA, d[1]);
  put(3, add_times(even_b, kB, odd_b));
  put(4, add_times(even_b, -kB, odd_b));
  put(5, add_times(add_times(d[5], -(kAA + kBB), d[3]), kAA * kBB, d[1]));
}

// The polynomial g0 + g1 t + g2 t^2 at point number `Point`.
template <int Point>
TILEWORK_INLINE Floats evaluate(Floats g0, Floats g1, Floats g2) {
  constexpr double kT = std::array{0.0, kA, -kA, kB, -kB, 0.0}[Point];
  return Point == 0 ? g0 : Point == 5 ? g2 : add_times(add_times(g0, kT * kT, g2), kT, g1);
}

template <class Put>
TILEWORK_INLINE void output_line(const Floats (&m)[6], const Put& put) {
  constexpr double kOver0 = 1 / (kAA * kBB);
  constexpr double kOverA = 1 / (2 * kAA * (kAA - kBB));
  constexpr double kOverB = 1 / (2 * kBB * (kBB - kAA));
  const Floats even_a = m[1] + m[2], odd_a = m[1] - m[2];
  const Floats even_b = m[3] + m[4], odd_b = m[3] - m[4];
  put(0, add_times(add_times(times(kOver0, m[0]), kOverA, even_a), kOverB, even_b));
  put(1, add_times(times(kA * kOverA, odd_a), kB * kOverB, odd_b));
  put(2, add_times(times(kAA * kOverA, even_a), kBB * kOverB, even_b));
  put(3, add_times(add_times(m[5], kA * kAA * kOverA, odd_a), kB * kBB * kOverB, odd_b));
}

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
      input_line(d, [&](int row, Floats value) { half[row][column] = value; });
    }
    float* out = in.transformed + v * kLanes;
#pragma GCC unroll 1
    for (int row = 0; row < 6; ++row, out += 6 * in.point_pitch) {
      input_line(half[row], [&](int i, Floats value) { store(out + i * in.point_pitch, value); });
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
void transform_filter_row(const float* taps, int64_t words, float* out, int64_t pitch) {
  for (const float* end = taps + words; taps < end; taps += kLanes, out += kLanes) {
    Floats g[3];
    TILEWORK_UNROLL
    for (int column = 0; column < 3; ++column) {
      const float* top = taps + column * words;
      g[column] = evaluate<Row>(load(top), load(top + 3 * words), load(top + 6 * words));
    }
    [&]<int... Point>(std::integer_sequence<int, Point...>) {
      (store(out + Point * pitch, evaluate<Point>(g[0], g[1], g[2])), ...);
    }(std::make_integer_sequence<int, 6>());
  }
}

void transform_filter(const float* taps, int64_t words, int row, float* out, int64_t pitch) {
  constexpr std::array kRows{transform_filter_row<0>, transform_filter_row<1>,
                             transform_filter_row<2>, transform_filter_row<3>,
                             transform_filter_row<4>, transform_filter_row<5>};
  kRows[row](taps, words, out, pitch);
}

[[gnu::flatten]] bool transform_output(const WinogradOutput& arguments) {
  const WinogradOutput in = arguments;
  Floats total{};  // not finite if any value is not
  for (int64_t v = 0; v < in.vectors; ++v) {
    Floats half[4][6];
    const float* top = in.products + v * kLanes;
#pragma GCC unroll 1
    for (int column = 0; column < 6; ++column, top += in.point_pitch) {
      Floats m[6];
      TILEWORK_UNROLL
      for (int64_t row = 0; row < 6; ++row) m[row] = load(top + row * 6 * in.point_pitch);
      output_line(m, [&](int row, Floats value) { half[row][column] = value; });
    }
    const Floats bias = load(in.bias + v * kLanes);
    float* y = in.y + v * kLanes;
#pragma GCC unroll 1
    for (int row = 0; row < in.rows; ++row, y += in.row_pitch) {
      Floats values[4];
      output_line(half[row], [&](int i, Floats value) { values[i] = value; });
      total += (values[0] + values[1]) + (values[2] + values[3]);
      TILEWORK_UNROLL
      for (int i = 0; i < 4; ++i) {
        Floats value = values[i] + bias;
        if (in.activation != nullptr) {
          value = at_most(at_least(value, broadcast(in.activation->low)),
                          broadcast(in.activation->high));
        }
        if (i < in.columns) store(y + i * in.column_pitch, value);
      }
    }
  }
  constexpr uint32_t kExponent = 0x7f800000;
  return !any((as<Words>(total) & kExponent) == kExponent);
}

}  // namespace

constinit const WinogradKernels kWinograd{transform_input, transform_filter, transform_output};

}  // namespace tilework::conv2d::TILEWORK_ISA
