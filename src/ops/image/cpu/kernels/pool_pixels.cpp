// A vector is the channels of one pixel, as f32. Where they are adjacent, which a graph arranges,
// four vectors go through the window together; elsewhere their elements are gathered.
#include <limits>

#include "cpu/simd/float_formats.h"
#include "ops/image/cpu/pool_kernels.h"

namespace tilework::pool::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

// Every 8-bit integer is exact as a float.
template <class T>
struct ByteFormat {
  using Element = T;
  static constexpr int64_t kBytes = 1;

  TILEWORK_INLINE static Floats gather(const std::byte* from, int64_t stride, int64_t count) {
    Floats v{};
#pragma GCC unroll 1
    for (int lane = 0; lane < count; ++lane) v[lane] = load<T>(from + lane * stride);
    return v;
  }

  TILEWORK_INLINE static void scatter(std::byte* to, int64_t stride, Floats v, int64_t count) {
    v = at_least(v, broadcast(float{std::numeric_limits<T>::min()}));
#pragma GCC unroll 1
    for (int lane = 0; lane < count; ++lane) store(to + lane * stride, static_cast<T>(v[lane]));
  }
};

// The part of one output's window that is inside the image.
struct Window {
  const std::byte* x;
  int64_t rows, columns, row_step, column_step;
  int64_t index, index_row_step, index_column_step;
  float divisor;
};

// Reduces Count vectors, of which read(address, i) loads number i, and hands each to write().
template <Kind K, int Count, class Read, class Write>
TILEWORK_INLINE void reduce_window(const Window& window, const Read& read, const Write& write) {
  Floats totals[Count];
  Ints winners{};  // the number of the tap
  TILEWORK_UNROLL
  for (Floats& total : totals)
    total = broadcast(K == Kind::kAverage ? 0 : -std::numeric_limits<float>::infinity());
  for (int64_t row = 0; row < window.rows; ++row) {
    const std::byte* x = window.x + row * window.row_step;
    for (int64_t column = 0; column < window.columns; ++column, x += window.column_step) {
      TILEWORK_UNROLL
      for (int i = 0; i < Count; ++i) {
        const Floats value = read(x, i);
        if constexpr (K == Kind::kAverage) {
          totals[i] += value;
        } else if constexpr (K == Kind::kMax) {
          // NOLINTNEXTLINE(misc-redundant-expression)
          totals[i] = value == value ? at_least(totals[i], value) : value;
        } else {
          const Ints wins =
              (value > totals[i]) | (value != value);  // NOLINT(misc-redundant-expression)
          totals[i] = wins != 0 ? value : totals[i];
          winners = wins != 0 ? broadcast<Ints>(static_cast<int32_t>(row * window.columns + column))
                              : winners;
        }
      }
    }
  }
  TILEWORK_UNROLL
  for (int i = 0; i < Count; ++i)
    write(K == Kind::kAverage ? totals[i] / window.divisor : totals[i], i, winners);
}

// Adjacent channels of 8-bit integers need no widening.
template <class T>
TILEWORK_INLINE void largest_bytes(const Window& window, int64_t channels, std::byte* y) {
  for (int64_t channel = 0; channel < channels; channel += kVectorBytes) {
    const int64_t count = std::min<int64_t>(kVectorBytes, channels - channel);
    auto largest = broadcast<Vector<T>>(std::numeric_limits<T>::min());
    for (int64_t row = 0; row < window.rows; ++row) {
      const std::byte* x = window.x + row * window.row_step + channel;
      for (int64_t column = 0; column < window.columns; ++column, x += window.column_step) {
        const auto value =
            count == kVectorBytes ? load<Vector<T>>(x) : load_bytes<Vector<T>>(x, count);
        largest = value > largest ? value : largest;
      }
    }
    count == kVectorBytes ? store(y + channel, largest) : store_bytes(y + channel, largest, count);
  }
}

Window window_at(const Problem& problem, const std::byte* sample, int64_t row, int64_t column) {
  const Axis &down = problem.rows, &across = problem.columns;
  const Range rows = down.taps_within(row, 0, down.input),
              columns = across.taps_within(column, 0, across.input);
  const int64_t top = down.position(row, rows.begin), left = across.position(column, columns.begin);
  const auto counted = [&](const Axis& axis, int64_t output, Range inside) {
    return static_cast<float>(axis.counted(output, inside, problem.counts_padding));
  };
  const int64_t row_stride = problem.x.byte_stride(2), column_stride = problem.x.byte_stride(3);
  const int64_t row_index = problem.column_major ? 1 : across.input,
                column_index = problem.column_major ? down.input : 1;
  return {sample + top * row_stride + left * column_stride,
          rows.size(),
          columns.size(),
          down.dilation * row_stride,
          across.dilation * column_stride,
          top * row_index + left * column_index,
          down.dilation * row_index,
          across.dilation * column_index,
          counted(down, row, rows) * counted(across, column, columns)};
}

template <Kind K, class Format>
[[gnu::flatten]] void pool_row(const Problem& problem, const Call& call, int64_t sample,
                               int64_t row) {
  constexpr int64_t kBytes = Format::kBytes, kVector = kLanes * kBytes;
  const Tensor& y = problem.y;
  const int64_t channels = y.shape[1], x_step = problem.x.byte_stride(1), y_step = y.byte_stride(1);
  const auto* x = static_cast<const std::byte*>(call.inputs[0]) + sample * problem.x.byte_stride(0);
  const Axis across = problem.columns;
  Window window{};
  for (int64_t column = 0; column < y.shape[3]; ++column) {
    // Between the edges, a window is the one before it moved along.
    if (K != Kind::kMaxWithIndices && column > 0 && across.position(column - 1, 0) >= 0 &&
        across.position(column, across.taps - 1) < across.input) {
      window.x += across.stride * problem.x.byte_stride(3);
    } else {
      window = window_at(problem, x, row, column);
    }
    const int64_t pixel = sample * y.strides[0] + row * y.strides[2] + column * y.strides[3];
    std::byte* const out = static_cast<std::byte*>(call.outputs[0]) + pixel * kBytes;
    if constexpr (kBytes == 1 && K == Kind::kMax) {
      if (x_step == 1 && y_step == 1) {
        largest_bytes<typename Format::Element>(window, channels, out);
        continue;
      }
    }
    int64_t channel = 0;
    if constexpr (kBytes > 1 && K != Kind::kMaxWithIndices) {
      const auto read = [&](const std::byte* at, int i) {
        return Format::read(at + channel * kBytes + i * kVector);
      };
      const auto write = [&](Floats value, int64_t i, Ints) {
        std::byte* const to = out + (channel + i * kLanes) * y_step;
        y_step == kBytes ? Format::write(to, value) : Format::scatter(to, y_step, value, kLanes);
      };
      constexpr int64_t kGroup = int64_t{4} * kLanes;
      for (; !kIsGeneric && x_step == kBytes && channel + kGroup <= channels; channel += kGroup)
        reduce_window<K, 4>(window, read, write);
      for (; x_step == kBytes && channel + kLanes <= channels; channel += kLanes)
        reduce_window<K, 1>(window, read, write);
      if (x_step == kBytes && channel > 0 && channel < channels) {  // overlaps the vector before
        channel = channels - kLanes;
        reduce_window<K, 1>(window, read, write);
        continue;
      }
    }
    for (; channel < channels; channel += kLanes) {
      const int64_t count = std::min<int64_t>(kLanes, channels - channel);
      const auto read = [&](const std::byte* at, int) {
        return Format::gather(at + channel * x_step, x_step, count);
      };
      reduce_window<K, 1>(window, read, [&](Floats value, int, Ints winners) {
        Format::scatter(out + channel * y_step, y_step, value, count);
        if (K != Kind::kMaxWithIndices) return;
#pragma GCC unroll 1
        for (int lane = 0; lane < count; ++lane) {
          const int64_t plane = sample * channels + channel + lane;
          static_cast<int64_t*>(call.outputs[1])[pixel + (channel + lane) * y.strides[1]] =
              window.rows * window.columns == 0
                  ? -1
                  : plane * problem.rows.input * problem.columns.input + window.index +
                        winners[lane] / window.columns * window.index_row_step +
                        winners[lane] % window.columns * window.index_column_step;
        }
      });
    }
  }
}

template <Kind K, class Format>
void pool_rows(const Problem& problem, const Call& call, Range lines) {
  const int64_t height = problem.y.shape[2];
  for (int64_t line = lines.begin; line < lines.end; ++line)
    pool_row<K, Format>(problem, call, line / height, line % height);
}

}  // namespace

Kernel pixel_kernel(const Problem& problem) {
  const auto choose = [&]<class Format>(Format) -> Kernel {
    if constexpr (Format::kBytes > 1) {
      if (problem.kind == Kind::kAverage) return pool_rows<Kind::kAverage, Format>;
    }
    return problem.kind == Kind::kMax ? pool_rows<Kind::kMax, Format>
                                      : pool_rows<Kind::kMaxWithIndices, Format>;
  };
  if (problem.x.type == DataType::kU8) return choose(ByteFormat<uint8_t>{});
  if (problem.x.type == DataType::kI8) return choose(ByteFormat<int8_t>{});
  return with_format(problem.x.type, choose);
}

}  // namespace tilework::pool::TILEWORK_ISA
