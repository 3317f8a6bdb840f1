// A vector is adjacent columns of one channel. A window separates: its rows are reduced into a
// strip of f32, which has the padding, and then its columns from there.
#include <limits>

#include "cpu/simd/float_formats.h"
#include "ops/image/cpu/pool_kernels.h"

namespace tilework::pool::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

constexpr float neutral(Kind kind) {
  return kind == Kind::kAverage ? 0 : -std::numeric_limits<float>::infinity();
}

template <Kind K>
TILEWORK_INLINE Floats include(Floats total, Floats value) {
  if constexpr (K == Kind::kAverage) return total + value;
  // at_least keeps a NaN in its first operand.
  return total == total ? at_least(value, total) : total;  // NOLINT(misc-redundant-expression)
}

// Reduces read(address) over `count` addresses. Where it pays, the common count has no loop.
template <Kind K, bool Unrolls, class T, class Read>
TILEWORK_INLINE Floats reduce(const T* first, int64_t count, int64_t step, const Read& read) {
  if (Unrolls && count == 3)
    return include<K>(include<K>(read(first), read(first + step)), read(first + 2 * step));
  Floats total = Unrolls && count > 0 ? read(first) : broadcast(neutral(K));
#pragma GCC unroll 1
  for (int64_t i = Unrolls ? 1 : 0; i < count; ++i)
    total = include<K>(total, read(first + i * step));
  return total;
}

template <Kind K, class Format>
TILEWORK_INLINE void reduce_rows(const std::byte* x, int64_t rows, int64_t row_step,
                                 int64_t columns, float* strip) {
  if (columns < kLanes) {
    const auto read = [=](const std::byte* at) { return Format::read(at, columns); };
    return store_bytes(strip, reduce<K, false>(x, rows, row_step, read), columns * 4);
  }
  const auto read = [](const std::byte* at) { return Format::read(at); };
  for (int64_t next = 0; next < columns; next += kLanes) {
    const int64_t column = std::min(next, columns - kLanes);
    store(strip + column,
          reduce<K, Format::kBytes == 4>(x + column * Format::kBytes, rows, row_step, read));
  }
}

// The vector of `count` outputs whose windows begin at `at`.
template <Kind K>
TILEWORK_INLINE Floats reduce_columns(const float* at, const Axis& across, int64_t count) {
  if (across.stride == 1)
    return reduce<K, true>(at, across.taps, across.dilation,
                           [](const float* x) { return load(x); });
  if (across.stride == 2) {
    return reduce<K, true>(at, across.taps, across.dilation, [](const float* x) {
      return every_other(load(x), load(x + kLanes - 1));
    });
  }
  return reduce<K, false>(at, across.taps, across.dilation, [&](const float* x) {
    Floats gathered{};
#pragma GCC unroll 1
    for (int64_t lane = 0; lane < count; ++lane) gathered[lane] = x[lane * across.stride];
    return gathered;
  });
}

template <Kind K, class Format>
void pool_strip(const Problem& problem, const Call& call, Range lines, Range outputs) {
  const Axis down = problem.rows, across = problem.columns;
  const int64_t left = across.position(outputs.begin, 0),
                width = across.position(outputs.end - 1, across.taps - 1) + 1 - left;
  const Range inside = Range{-left, across.input - left}.clipped(width);
  const auto counted = [&](const Axis& axis, int64_t output) {
    const Range taps = axis.taps_within(output, 0, axis.input);
    return static_cast<float>(axis.counted(output, taps, problem.counts_padding));
  };
  // Each row is reduced across while the next is reduced down, since a load that spans two fresh
  // stores has to wait for both.
  float strips[2][kStripColumns + 2 * kLanes], divisors[kStripColumns + kLanes] = {};
  for (float* strip : strips) std::fill_n(strip, width + int64_t{2} * kLanes, neutral(K));
  for (int64_t i = 0; K == Kind::kAverage && i < round_up(outputs.size(), kLanes); ++i)
    divisors[i] = i < outputs.size() ? counted(across, outputs.begin + i) : 1;

  const int64_t channels = problem.y.shape[1], height = problem.y.shape[2];
  const int64_t x_row = problem.x.byte_stride(2), y_row = problem.y.byte_stride(2);
  const auto plane_in = [&](const Tensor& tensor, int64_t plane) {
    return plane / channels * tensor.byte_stride(0) + plane % channels * tensor.byte_stride(1);
  };
  for (int64_t plane = lines.begin / height; plane * height < lines.end; ++plane) {
    const Range rows =
        Range{lines.begin - plane * height, lines.end - plane * height}.clipped(height);
    const std::byte* const x =
        static_cast<const std::byte*>(call.inputs[0]) + plane_in(problem.x, plane);
    std::byte* const y = static_cast<std::byte*>(call.outputs[0]) + plane_in(problem.y, plane) +
                         outputs.begin * Format::kBytes;
    for (int64_t row = rows.begin - 1; row < rows.end; ++row) {
      if (const int64_t next = row + 1; next < rows.end && !inside.empty()) {
        const Range taps = down.taps_within(next, 0, down.input);
        const int64_t top = taps.empty() ? 0 : down.position(next, taps.begin);
        reduce_rows<K, Format>(x + top * x_row + (left + inside.begin) * Format::kBytes,
                               taps.size(), taps.size() > 1 ? down.dilation * x_row : 0,
                               inside.size(), strips[next & 1] + inside.begin);
      }
      if (row < rows.begin) continue;
      const float counted_rows = K == Kind::kAverage ? counted(down, row) : 1;
      for (int64_t first = 0; first < outputs.size(); first += kLanes) {
        const int64_t count = std::min<int64_t>(kLanes, outputs.size() - first);
        Floats total = reduce_columns<K>(strips[row & 1] + first * across.stride, across, count);
        if constexpr (K == Kind::kAverage) total /= load(divisors + first) * counted_rows;
        std::byte* const to = y + row * y_row + first * Format::kBytes;
        count == kLanes ? Format::write(to, total) : Format::write(to, total, count);
      }
    }
  }
}

template <Kind K, class Format>
void pool_planes(const Problem& problem, const Call& call, Range lines) {
  const Axis& across = problem.columns;
  const int64_t width = problem.y.shape[3],
                most =
                    (kStripColumns - (across.taps - 1) * across.dilation - 1) / across.stride + 1;
  for (int64_t first = 0; first < width; first += most)
    pool_strip<K, Format>(problem, call, lines, {first, std::min(first + most, width)});
}

}  // namespace

Kernel planar_kernel(const Problem& problem) {
  return with_format(problem.x.type, [&]<class Format>(Format) -> Kernel {
    return problem.kind == Kind::kMax ? pool_planes<Kind::kMax, Format>
                                      : pool_planes<Kind::kAverage, Format>;
  });
}

}  // namespace tilework::pool::TILEWORK_ISA
