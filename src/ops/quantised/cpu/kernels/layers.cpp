// The two ends of a layer: staging its inputs, and turning its sums into results.
//
// A block of sums is finished a few vectors of columns at a time, so that their terms stay in
// registers.
#include "ops/quantised/cpu/kernels/columns.h"

namespace tilework::quantised::TILEWORK_ISA {
namespace {

// Moves of the largest size that a run has. The last overlaps the one before it.
template <int Size = kVectorBytes>
void copy_runs(const Runs& arguments) {
  if constexpr (Size > 1) {
    if (arguments.bytes < Size) return copy_runs<Size / 2>(arguments);
  }
  using Piece =
      std::conditional_t<(Size > 8), Vector<uint64_t, std::max(Size / 8, 1)>, Unsigned<Size>>;
  Runs in = arguments;
  const uint64_t flip = in.flip * uint64_t{0x0101010101010101};
  const auto move = [&](int64_t at) {
    store(in.to + at, static_cast<Piece>(load<Piece>(in.from + at) ^ flip));
  };
  const int64_t last = in.bytes - Size;
  for (; last >= 0 && in.count > 0; --in.count, in.from += in.from_step, in.to += in.to_step) {
    for (int64_t at = 0; at < last; at += Size) move(at);
    move(last);
  }
}

[[gnu::flatten]] void widen(const Pixels& arguments, const Encoding& encoding) {
  const Pixels in = arguments;
  const Decoder decode(encoding);
  const auto column = [&](int64_t channel, auto... count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < in.count; ++i)
      store(in.to + i * in.to_step + channel,
            decode(read_bytes(in.from + i * in.from_step + channel, count...)));
  };
  int64_t channel = 0;
  for (; channel + kLanes <= in.channels; channel += kLanes) column(channel);
  if (channel < in.channels) column(channel, in.channels - channel);
}

uint32_t row_sum(const std::byte* row, int64_t depth, DataType type, int32_t zero) {
  const auto flip = static_cast<uint8_t>(-lowest_of(type));
  uint32_t sum = 0;
  for (int64_t k = 0; k < depth; ++k)
    sum += static_cast<uint8_t>(static_cast<uint8_t>(row[k]) ^ flip);
  return sum - static_cast<uint32_t>(depth * (zero + flip));
}

void remove_filter_zeros(const Sums& arguments, const uint32_t* row_sums) {
  const Sums in = arguments;
  for (int64_t column = 0; column < in.columns; column += kLanes) {
    const auto zeros =
        load<Words>(in.terms->array<int32_t>(Terms::kFilterZeros) + in.first_term + column);
    float* sums = in.data + column;
    for (int64_t row = 0; row < in.rows; ++row, sums += in.pitch)
      store(sums, load<Words>(sums) - zeros * row_sums[row]);
  }
}

// 8-bit results of `Vectors` whole vectors of columns. Each step fills one vector
// of bytes from as many rows as that takes.
template <bool AreFloats, int64_t Vectors>
TILEWORK_INLINE void finish_bytes(const Sums& in, int64_t column, const Encoder& encode) {
  constexpr int64_t kRows = 4 / Vectors, kWidth = Vectors * kLanes;
  Columns<AreFloats> columns[Vectors];
  TILEWORK_UNROLL
  for (int64_t v = 0; v < Vectors; ++v) columns[v] = {in, column + v * kLanes};
  for (int64_t next = 0; next < in.rows; next += kRows) {
    const int64_t row = std::min(next, in.rows - kRows);
    const float* const sums = in.data + row * in.pitch + column;
    const Bytes bytes = encode.four([&](int64_t i) {
      return columns[i % Vectors].scaled(sums + i / Vectors * in.pitch + i % Vectors * kLanes);
    });
    [&]<size_t... Row>(std::index_sequence<Row...>) {
      (store(in.y + (row + Row) * in.y_stride + column, part_of<Row * kWidth, kWidth>(bytes)), ...);
    }(std::make_index_sequence<kRows>());
  }
}

template <bool AreFloats>
[[gnu::flatten]] void finish(const Sums& arguments) {
  const Sums in = arguments;
  const Encoder encode({in.y_type, 1, in.terms->y_zero}, in.terms->bounds);
  int64_t column = 0;
  if (size_of(in.y_type) == 1 && in.rows >= 4) {
    const auto take = [&]<int64_t Vectors> {
      for (; column + Vectors * kLanes <= in.columns; column += Vectors * kLanes)
        finish_bytes<AreFloats, Vectors>(in, column, encode);
    };
    take.template operator()<4>();
    take.template operator()<2>();
    take.template operator()<1>();
  }
  for (; column < in.columns; column += kLanes) {
    const Columns<AreFloats> terms(in, column);
    const int64_t count = std::min<int64_t>(in.columns - column, kLanes);
    const auto each_row = [&](const auto& put) {
      float* sum = in.data + column;
      std::byte* y = in.y + column * size_of(in.y_type);
      for (int64_t left = in.rows; left > 0; --left, sum += in.pitch, y += in.y_stride) put(sum, y);
    };
    if (in.y_type == DataType::kF32) {
      each_row([&](float* sum, std::byte* /*y*/) { store(sum, terms.scaled(sum)); });
    } else if (in.y_type == DataType::kI32) {
      each_row([&](float* sum, std::byte* y) { store_bytes(y, terms.whole(sum), 4 * count); });
    } else {
      each_row([&](float* sum, std::byte* y) { write_bytes(y, encode(terms.scaled(sum)), count); });
    }
  }
}

}  // namespace

constinit const LayerKernels kLayerKernels{copy_runs<>,         widen,         row_sum,
                                           remove_filter_zeros, finish<false>, finish<true>};

}  // namespace tilework::quantised::TILEWORK_ISA
