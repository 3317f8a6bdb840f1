// Short reductions take no longer than turning their sums into bytes does. Here the two overlap, on
// different ports.
#include "ops/quantised/cpu/dots.h"

#include "ops/quantised/cpu/kernels/columns.h"

namespace tilework::quantised::TILEWORK_ISA {
namespace {

// Interleaves the lower or upper halves of each 16 bytes, which is the cheapest kind of shuffle.
template <size_t ElementBytes, size_t Half>
constexpr size_t zip_near(size_t lane) {
  constexpr size_t kRun = 16 / ElementBytes;
  return lane / kRun * kRun + Half * kRun / 2 + lane % kRun / 2 +
         lane % 2 * (kVectorBytes / ElementBytes);
}

// The order of words from which two rounds of that leave the channels in their own order.
constexpr size_t dealt(size_t lane) { return lane % 4 * (kLanes / 4) + lane / 4; }

[[gnu::flatten]] void gather_quads(const Quads& arguments) {
  const Quads in = arguments;
  const auto zeros = broadcast<Bytes>(in.zero);
  for (int64_t channel = 0; channel < in.channels; channel += kVectorBytes) {
    const int64_t count = std::min<int64_t>(in.channels - channel, kVectorBytes);
    const auto pixel = [&](int64_t at) {
      if (at < 0 || at >= in.pixels) [[unlikely]]
        return zeros ^ in.flip;
      const std::byte* const from = in.x + at * in.step + channel;
      const Words words =
          count == kVectorBytes ? load<Words>(from) : load_bytes<Words>(from, count);
      return as<Bytes>(shuffle<dealt>(words, words)) ^ in.flip;
    };
    const auto pairs_at = [&](int64_t word) {
      const Bytes a = pixel(2 * word - in.pad), b = pixel(2 * word + 1 - in.pad);
      return std::pair(as<Shorts>(shuffle<zip_near<1, 0>>(a, b)),
                       as<Shorts>(shuffle<zip_near<1, 1>>(a, b)));
    };
    const int64_t pitch = in.words * kLanes;
    int32_t* to = in.to + channel * in.words;
    auto left = pairs_at(0);
    for (int64_t word = 1; word <= in.words; ++word, to += kLanes) {
      const auto right = pairs_at(word);
      store(to, shuffle<zip_near<2, 0>>(left.first, right.first));
      if (count > kLanes) store(to + pitch, shuffle<zip_near<2, 1>>(left.first, right.first));
      if (count > 2 * int64_t{kLanes}) {
        store(to + 2 * pitch, shuffle<zip_near<2, 0>>(left.second, right.second));
        if (count > 3 * int64_t{kLanes})
          store(to + 3 * pitch, shuffle<zip_near<2, 1>>(left.second, right.second));
      }
      left = right;
    }
  }
}

// Calls put(row, its bytes) for each of a tile's rows.
template <int64_t Rows, int64_t Vectors, class Put>
TILEWORK_INLINE void encode_tile(const Ints (&sums)[Rows][Vectors],
                                 const Columns<false> (&columns)[Vectors], const Encoder& encode,
                                 const Put& put) {
  constexpr int64_t kAtOnce = 4 / Vectors, kSpan = 4 / kAtOnce;
  unrolled<Rows / kAtOnce>([&](auto some) {
    Floats scaled[4];
    unrolled<4>([&](auto i) {
      constexpr int64_t kVector = std::min(i % kSpan, Vectors - 1);
      scaled[i] = columns[kVector].scaled(sums[some * kAtOnce + i / kSpan][kVector]);
    });
    const Bytes bytes = encode.four([&](int64_t i) { return scaled[i]; });
    unrolled<kAtOnce>([&](auto i) {
      put(some * kAtOnce + i, part_of<i * kSpan * kLanes, kSpan * kLanes>(bytes));
    });
  });
}

template <int64_t Sharing>
TILEWORK_INLINE void slide_dots(QuadRow in, const Sums out) {
  const Encoder encode({out.y_type, 1, out.terms->y_zero}, out.terms->bounds);
  for (int64_t column = 0; column < out.columns; column += kLanes) {
    const Columns<false> columns[]{{out, column}};
    const int64_t count = std::min<int64_t>(out.columns - column, kLanes);
    for (int64_t pixel = 0; pixel < out.rows; pixel += kDotPixels) {
      Ints sums[kDotPixels][1];
      unrolled<kDotPixels>([&](int i) { sums[i][0] = as<Ints>(columns[0].offset); });
      const int32_t* const x = in.x + column * in.words + pixel / Sharing * kLanes;
      const int32_t* weights = in.weights + column * in.steps * Sharing;
#pragma GCC unroll 1
      for (int64_t step = 0; step < in.steps; ++step, weights += Sharing * kLanes) {
        const int32_t* const words = x + in.offsets[step];
        unrolled<kDotPixels>([&](int64_t i) {
          sums[i][0] = byte_dot(load<Ints>(words + i / Sharing * kLanes),
                                load<Ints>(weights + i % Sharing * kLanes), sums[i][0]);
        });
      }
      std::byte* y = out.y + pixel * out.y_stride + column;
      encode_tile(sums, columns, encode, [&](int64_t row, auto bytes) {
        if (pixel + row < out.rows) store_bytes(y, bytes, count);
        y += out.y_stride;
        keep(y);
      });
    }
  }
}

[[gnu::flatten]] void depthwise(const QuadRow& in, const Sums& out) {
  if constexpr (kHasByteDot) in.shares_words ? slide_dots<2>(in, out) : slide_dots<1>(in, out);
}

// The last tile overlaps the one before it.
template <int64_t Vectors>
[[gnu::flatten]] void multiply_into_bytes(const cpu::gemm::ByteRows& a, const float* panel,
                                          int64_t words, const Sums& arguments) {
  constexpr int64_t kRows = Vectors > 2 ? kDotPixels / 2 : kDotPixels;
  const Sums out = arguments;
  const Encoder encode({out.y_type, 1, out.terms->y_zero}, out.terms->bounds);
  Columns<false> columns[Vectors];
  unrolled<Vectors>([&](int64_t v) { columns[v] = {out, v * kLanes}; });
  const float* const rows = a.words;
  const int64_t pitch = a.pitch;
  for (int64_t next = 0; next < out.rows; next += kRows) {
    const int64_t first = std::min(next, out.rows - kRows);
    Ints sums[kRows][Vectors];
    unrolled<kRows * Vectors>(
        [&](int i) { sums[i / Vectors][i % Vectors] = as<Ints>(columns[i % Vectors].offset); });
    const float *x = rows + first * pitch, *b = panel;
#pragma GCC unroll 1
    for (int64_t left = words; left > 0; --left, ++x, b += Vectors * kLanes) {
      Ints weights[Vectors];
      unrolled<Vectors>([&](int64_t v) { weights[v] = load<Ints>(b + v * kLanes); });
      unrolled<kRows>([&](int row) {
        const auto word = broadcast<Ints>(load<int32_t>(x + row * pitch));
        unrolled<Vectors>([&](int v) { sums[row][v] = byte_dot(word, weights[v], sums[row][v]); });
      });
    }
    std::byte* y = out.y + first * out.y_stride;
    encode_tile(sums, columns, encode, [&](int64_t /*row*/, auto bytes) {
      store_bytes(y, bytes, out.columns);
      y += out.y_stride;
      keep(y);
    });
  }
}

void product(const cpu::gemm::ByteRows& a, const float* panel, int64_t words, const Sums& out) {
  if constexpr (kHasByteDot) {
    constexpr std::array kByVectors{multiply_into_bytes<1>, multiply_into_bytes<2>,
                                    multiply_into_bytes<3>, multiply_into_bytes<4>};
    kByVectors[(out.columns - 1) / kLanes](a, panel, words, out);
  }
}

}  // namespace

constinit const DotKernels kDotKernels =
    kHasByteDot ? DotKernels{gather_quads, depthwise, product} : DotKernels{};

}  // namespace tilework::quantised::TILEWORK_ISA
